"""API authentication, which every keyed endpoint stands behind."""

from typing import Any

from rest_framework.request import Request

from accounts.access.keys import Identity, identify
from accounts.access.principals import Principal
from accounts.access.tenants import tenant_of
from core import options
from core.api import body, query, rate_limit
from core.api.views import JsonView
from core.errors import (
    Forbidden,
    Maintenance,
    NotFound,
    RateLimited,
    Refusal,
    Unauthenticated,
)
from core.jobs.web import slow_download


class KeyedView(JsonView):
    """Checks maintenance, the key, API access, the rate limit and the handler's need, in order."""

    principal: Principal
    key_is_valid = False
    checks_query = True  # Off where a specification says what becomes of unknown parameters.

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        maintenance = options.current().maintenance
        key = self.presented_key(request)
        identity = identify(key) if key else None
        if identity:
            self.key_is_valid = True
            counts = identity.api_access and not maintenance
            allowance = rate_limit.hit(*self.rate_window(identity), cost=int(counts))
            self.headers.update(allowance.headers)
        if maintenance:
            raise Maintenance("The service is down for maintenance. Try again in a few minutes.")
        if not key:
            raise Unauthenticated("Send your API key as `Authorization: Bearer uidx_…`.")
        if not identity:
            raise Unauthenticated("This API key is unknown or revoked, or its account is disabled.")
        if not identity.api_access:
            raise Forbidden("API access is off for this account. Request it in the dashboard.")
        if not allowance.allowed:
            raise RateLimited(allowance.retry_after)
        self.principal = identity.principal
        if (method := str(request.method).lower()) in self.http_method_names and hasattr(
            self, method
        ):
            getattr(self, method).need.check(self.principal)
        if self.checks_query and request.META.get("QUERY_STRING") and request.method == "GET":
            query.refuse_unknown(self)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if response.streaming:
            try:
                slow_download(tenant_of(self.principal.account_id), response)
            except Refusal as refusal:
                response = self.handle_exception(refusal)
        body.discard(request, stranger=not self.key_is_valid)
        return super().finalize_response(request, response, *args, **kwargs)

    def presented_key(self, request: Request) -> str:
        scheme, _, key = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        return str(key.strip()) if scheme.lower() == "bearer" else ""

    def rate_window(self, identity: Identity) -> tuple[str, int]:
        """The name of the window that this request counts in, and its limit."""
        limit = identity.rate_limit_per_minute or options.current().rate_limit_per_minute
        return f"api:{identity.principal.account_id}", limit


class UnknownEndpointView(KeyedView):
    schema = None

    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotFound("There is no such endpoint. /api/v2/openapi.json lists them.")
