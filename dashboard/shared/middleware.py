"""What holds for every page, the admin's too."""

from collections.abc import Callable
from typing import Any

from django.http import (
    Http404,
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponseRedirect,
    QueryDict,
)
from django.urls import is_valid_path
from django.utils.encoding import escape_uri_path

from core import options
from core.api import body
from dashboard.shared import agency_hosts, branding
from dashboard.shared.errors import problem
from imports.sources import uploads

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
OPEN_IN_MAINTENANCE = {
    "account_login",
    "account_logout",
    "admin:index",
    "admin:login",
    "logo",
    "mfa_authenticate",
    "mfa_login_webauthn",
}
# How the names of the routes begin that an agency's host does not serve.
OPERATORS_OWN = ("admin:",)
MAX_FIELD_LENGTH = 2**18
MAX_SHOWN_BYTES = 3 * 2**20
MAX_ESCAPES = 300_000  # Each takes 200 bytes while it is decoded.
PASTED_LIST = "urls"
URL_ENCODED = "application/x-www-form-urlencoded"
TOO_MUCH = "The form holds more text than a page can take."


class PageRules:
    def __init__(self, next_handler: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.next_handler = next_handler

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = _too_large(request) or self.next_handler(request)
        if response.status_code == 404 and not request.resolver_match:
            response = _without_last_slash(request) or response
        branding.remember_link(request, response)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        """This runs after the CSRF check has read the body, so no upload holds a connection."""
        name = request.resolver_match.view_name if request.resolver_match else ""
        if agency_hosts.of(request) and name.startswith(OPERATORS_OWN):
            raise Http404
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return problem(request, 400, "That address is broken", "It holds a NUL character.")
        if request.method == "POST" and (advice := _overlong(request.POST)):
            return problem(request, 413, "That is too long", f"{advice} Go back, and shorten it.")
        closed = options.current().maintenance and name not in OPEN_IN_MAINTENANCE
        if closed and not request.user.is_staff:
            advice = "Your credits are safe, and URLs already submitted are still being delivered."
            return problem(request, 503, "Down for maintenance", advice)
        return None


def _without_last_slash(request: HttpRequest) -> HttpResponse | None:
    path = request.path_info.removesuffix("/")
    if request.method in ("GET", "HEAD") and is_valid_path(path):
        query = request.META.get("QUERY_STRING")
        return HttpResponseRedirect(escape_uri_path(path) + (f"?{query}" if query else ""))
    return None


def _overlong(form: QueryDict) -> str:
    """Checked before any form splits a value into its lines."""
    for name, values in form.lists():
        if name != PASTED_LIST and max(map(len, values), default=0) > MAX_FIELD_LENGTH:
            return f"The field “{name[:100]}” has over {MAX_FIELD_LENGTH:,} characters."
    shown = sum(_bytes_to_show(value) for _, values in form.lists() for value in values)
    return TOO_MUCH if shown > MAX_SHOWN_BYTES else ""


def _bytes_to_show(text: str) -> int:
    """A refused form shows its values again, escaped. One emoji widens a whole page's string."""
    width = 4 if not text.isascii() and max(text) > "\uffff" else 1
    return width * (len(text) + 5 * sum(map(text.count, "\"'&<>")))


def _too_large(request: HttpRequest) -> HttpResponse | None:
    """Django would spool an upload of any size to disk, whoever sent it."""
    if (body.declared_length(request.META) or 0) > uploads.MAX_FORM_BYTES:
        body.discard(request)
        return problem(request, 413, "That is too large", uploads.TOO_LARGE)
    if request.content_type == URL_ENCODED and request.body.count(b"%") > MAX_ESCAPES:
        return problem(request, 413, "That is too long", f"{TOO_MUCH} Go back, and shorten it.")
    return None
