"""What holds for every page, the admin's too."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase

from core import options, rate_limit
from core.api.body import body_chunks
from core.errors import Refusal
from dashboard.views.errors import problem
from imports import uploads

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
OPEN_IN_MAINTENANCE = {"sign-in", "sign-out", "logo", "admin:login", "admin:index"}
# Each of these hashes a password or sends mail.
COSTLY_FORMS = {"sign-in", "admin:login", "sign-up", "password-reset", "settings"}
COSTLY_FORMS_PER_MINUTE = 30


class PageRules:
    def __init__(self, next_handler: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.next_handler = next_handler

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = _too_large(request) or self.next_handler(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        """This runs after the CSRF check has read the body, so no upload holds a connection."""
        name = request.resolver_match.view_name if request.resolver_match else ""
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return problem(request, 400, "That address is broken", "It holds a NUL character.")
        if request.method == "POST" and name in COSTLY_FORMS:
            window = f"forms:{request.META.get('REMOTE_ADDR')}"
            if not rate_limit.hit(window, COSTLY_FORMS_PER_MINUTE).allowed:
                return problem(request, 429, "Too many attempts", "Try again in a minute.")
        closed = options.current().maintenance and name not in OPEN_IN_MAINTENANCE
        if closed and not request.user.is_staff:
            advice = "Your credits are safe, and URLs already submitted are still being delivered."
            return problem(request, 503, "Down for maintenance", advice)
        return None


def _too_large(request: HttpRequest) -> HttpResponse | None:
    """Django would spool an upload of any size to disk, whoever sent it."""
    if int(request.META.get("CONTENT_LENGTH") or 0) <= uploads.MAX_FORM_BYTES:
        return None
    with suppress(Refusal):  # Read on for a while, or the browser shows a broken connection.
        next(body_chunks(request, uploads.MAX_FORM_BYTES), None)
    return problem(request, 413, "That is too large", uploads.TOO_LARGE)
