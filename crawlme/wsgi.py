"""The web application: Django, and what happens around every request."""

import logging
import random
import re
import time
from contextlib import closing
from functools import cache, partial
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from granian.utils.proxies import wrap_wsgi_with_proxy_headers
from prometheus_client import Histogram

from core.api import body, budget, gateway
from crawlme.ops.monitoring import logs
from crawlme.ops.serve.key_flood import KeyFloodGuard
from imports.sources.uploads import MAX_FORM_BYTES

logger = logging.getLogger("crawlme.requests")

LATENCY = Histogram(
    "crawlme_request_seconds",
    "Time to answer a request, from when a thread took it up.",
    ["route", "method", "status"],
    buckets=[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10],
)
METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
REQUEST_ID = re.compile(r"[A-Za-z0-9-]{8,64}")
FORM_WEIGHT = 3  # Decoded and shown again, a form takes this many times what JSON does.

_series = cache(LATENCY.labels)


def application() -> Any:
    budget.return_freed_memory()
    handler = Handler()
    if settings.TRUSTED_PROXIES:
        return wrap_wsgi_with_proxy_headers(handler, settings.TRUSTED_PROXIES)
    return handler


class Request(WSGIRequest):
    def __init__(self, environ: dict[str, Any]) -> None:
        # Django would decode the query in the body's charset, and raise on odd parameters.
        declared = environ.get("CONTENT_TYPE", "")
        environ["CONTENT_TYPE"] = declared.partition(";")[0]
        super().__init__(environ)
        self.META["CONTENT_TYPE"] = declared  # A multipart body's boundary is read from here.


class Handler(WSGIHandler):
    request_class = Request

    def __init__(self) -> None:
        super().__init__()
        self.guard = KeyFloodGuard()

    def __call__(self, environ: Any, start_response: Any) -> Any:
        if refusal := self.guard.refuse(environ, start_response):
            return refusal
        if not _is_large_form(environ):
            return _body(super().__call__(environ, start_response))
        chunks = iter(partial(environ["wsgi.input"].read, body.CHUNK_BYTES), b"")
        with budget.admitted(chunks, FORM_WEIGHT) as environ["wsgi.input"]:
            return _body(super().__call__(environ, start_response))

    def get_response(self, request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        name = request.META.get("HTTP_X_REQUEST_ID")
        if not (name and REQUEST_ID.fullmatch(name)):
            name = f"{random.getrandbits(128):032x}"
        logs.request_id.set(name)
        response = super().get_response(request)
        response["X-Request-Id"] = name
        if response.status_code == 401:
            self.guard.count_bad_key()
        _observe(request, response.status_code, time.perf_counter() - started)
        return response


def _body(response: Any) -> Any:
    """The server writes a list at once. Anything else it streams, from thread to thread."""
    if not isinstance(response, HttpResponse):
        return response
    with closing(response):
        return [response.content]


def _is_large_form(environ: dict[str, Any]) -> bool:
    """The APIs admit their own bodies, once they know the key. A larger form is refused unread."""
    length = body.declared_length(environ) or 0
    return budget.SMALL_BYTES < length <= MAX_FORM_BYTES and not gateway.serves(
        environ["PATH_INFO"]
    )


def _observe(request: HttpRequest, status: int, seconds: float) -> None:
    route = logs.route_of(request)
    method = request.method if request.method in METHODS else "other"
    _series(route, method, status).observe(seconds)
    if logger.isEnabledFor(logging.INFO):
        fields = {"status": status, "seconds": round(seconds, 4)}
        client = {"client": request.META.get("REMOTE_ADDR"), "scheme": request.scheme}
        logger.info("%s %s %s", method, route, status, extra={"fields": fields | client})
