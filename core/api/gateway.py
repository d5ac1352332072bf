"""The first middleware: it serves the APIs itself, so that they pay for no other."""

from collections.abc import Callable
from functools import lru_cache

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.urls import Resolver404, get_resolver

from core.api import body

Handler = Callable[[HttpRequest], HttpResponseBase]

PREFIXES = ("/api/", "/v1/", "/healthz/", "/readyz/", "/metrics/", "/billing/stripe/")


def serves(path: str) -> bool:
    return f"{path}/".startswith(PREFIXES)


def gateway(next_handler: Handler) -> Handler:
    resolve = lru_cache(maxsize=256)(get_resolver(settings.API_URLCONF).resolve)

    def serve(request: HttpRequest) -> HttpResponseBase:
        path = request.path_info.removesuffix("/")
        if not serves(path):
            return next_handler(request)
        try:
            match = request.resolver_match = resolve(path)
        except Resolver404:
            return next_handler(request)
        try:
            response: HttpResponseBase = match.func(request, **match.kwargs)
        finally:
            body.release(request)
        response["Cache-Control"] = "no-store"
        response["X-Content-Type-Options"] = "nosniff"
        return response

    return serve
