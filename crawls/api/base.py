"""What every Crawl API endpoint shares: where the key is, and how errors are spelled."""

import logging
import re
import secrets
from http import HTTPStatus
from typing import Any

from django.http import HttpResponseBase
from rest_framework.request import Request

from accounts.access.blocked_hosts import HostBlocked
from accounts.access.budgets import SpendingCapReached
from accounts.access.hosts import HostNotAllowed
from accounts.access.keys import Identity
from accounts.api.authentication import KeyedView
from core import errors
from core.api.responses import json_response, verbatim
from core.errors import NotFound, Refusal
from crawls.errors import InvalidQuery, InvalidRequest
from crawls.parameters import refuse_unknown

logger = logging.getLogger(__name__)

REQUESTS_PER_MINUTE = 600
MAX_KEY_LENGTH = 255
_CODES = {
    errors.InvalidJson: "invalid_request",
    errors.InsufficientCredits: "payment_required",
    SpendingCapReached: "payment_required",
    HostNotAllowed: "forbidden",
    HostBlocked: "forbidden",
    errors.Refusal: "invalid_request",
    errors.ServerFault: "internal_error",
}
_WHOLE_NUMBER = re.compile(r"[0-9]{1,9}")


def code_of(refusal: Refusal) -> str:
    return _CODES.get(type(refusal), refusal.code.lower())


class CrawlView(KeyedView):
    checks_query = False

    def presented_key(self, request: Request) -> str:
        header: str = request.META.get("HTTP_X_API_KEY", "")
        key = header or super().presented_key(request) or request.query_params.get("apikey", "")
        return key.strip()

    def rate_window(self, identity: Identity) -> tuple[str, int]:
        return f"crawls:{identity.principal.account_id}", REQUESTS_PER_MINUTE

    def render_refusal(self, refusal: Refusal) -> HttpResponseBase:
        instance = f"urn:crawlme:error:{secrets.token_hex(8)}"
        if refusal.status == 500:
            logger.error("The fault above was reported as %s", instance)
        detail = refusal.message
        if isinstance(refusal, errors.Unauthenticated) and not self.presented_key(self.request):
            detail = "Send your API key in the X-API-Key header."
        problem = {
            "code": code_of(refusal),
            "title": HTTPStatus(refusal.status).phrase,
            "detail": verbatim(detail),
            "status": refusal.status,
            "instance": instance,
        }
        return json_response(problem, refusal.status, "application/problem+json")

    def idempotency_key(self) -> str:
        key: str = self.request.META.get("HTTP_IDEMPOTENCY_KEY", "")
        if len(key) > MAX_KEY_LENGTH:
            raise InvalidRequest(f"Idempotency-Key can have at most {MAX_KEY_LENGTH} characters.")
        return key

    def query(self, *names: str) -> dict[str, str]:
        """The query's values, none of them empty. Any other parameter is refused."""
        given = self.request.query_params
        refuse_unknown([name for name in given if name != "apikey"], names, "query parameter")
        if given.get("include", "").lower() not in ("", "details"):
            raise InvalidQuery('include can only be "details".')
        return {name: value for name in names if (value := given.get(name))}


class UnknownEndpointView(CrawlView):
    schema = None

    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotFound("There is no such endpoint. /api/v2/openapi.json lists them.")


def limit(query: dict[str, str], default: int, maximum: int, refusal: type[Refusal]) -> int:
    text = query.get("limit", str(default))
    if not (_WHOLE_NUMBER.fullmatch(text) and 1 <= int(text) <= maximum):
        raise refusal(f"limit must be a whole number from 1 to {maximum:,}.")
    return int(text)
