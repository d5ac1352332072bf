"""What each handler takes and answers. The view reads it, and so does the OpenAPI document."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from drf_spectacular.utils import (
    OpenApiParameter,
    OpenApiResponse,
    PolymorphicProxySerializer,
    extend_schema,
)

from core import exports
from core.api.listings import Listing
from core.api.params import IDEMPOTENCY_KEY
from core.api.serializers import Serializer, for_answer, for_input
from core.api.shapes import Json, Shape, shape_of, shown

Handler = TypeVar("Handler", bound=Callable[..., Any])

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000

DETAILS = OpenApiParameter("include", str, description="`details` adds further fields.")
FORMAT = OpenApiParameter(
    "format",
    str,
    enum=["json", *exports.MEDIA],
    description="csv and ndjson stream the whole list.",
)
PAGING = [
    FORMAT,
    OpenApiParameter("cursor", str, description="The `next_cursor` of the page before."),
    OpenApiParameter("limit", int, description=f"1 to {MAX_LIMIT:,}; {DEFAULT_LIMIT} if left out."),
]
IDEMPOTENT = OpenApiParameter(
    "Idempotency-Key",
    str,
    OpenApiParameter.HEADER,
    pattern=f"^{IDEMPOTENCY_KEY}$",
    description="Makes the request safe to repeat, for the life of the account.",
)
ALWAYS_IDEMPOTENT = copy(IDEMPOTENT)
ALWAYS_IDEMPOTENT.required = True

_MEANINGS = {
    400: "INVALID_JSON, or VALIDATION_ERROR for a malformed header.",
    401: "UNAUTHENTICATED: the key is missing, unknown or revoked, or its account is disabled.",
    402: "INSUFFICIENT_CREDITS: the balance, or the reseller's pool, does not cover the request.",
    403: "FORBIDDEN: the account may not do this.",
    404: "NOT_FOUND: it does not exist, or this key may not see it.",
    409: "The request clashes with an earlier one, as in IDEMPOTENCY_CONFLICT.",
    413: "PAYLOAD_TOO_LARGE: the body is over the limit.",
    422: "VALIDATION_ERROR, or a narrower code such as NO_VALID_URLS. The message names the cause.",
    429: "RATE_LIMITED: wait for Retry-After seconds.",
    500: "INTERNAL_ERROR or SERVER_ERROR: a fault on our side. Nothing was charged.",
    503: "MAINTENANCE, or PROVIDER_UNAVAILABLE when no provider is active.",
}


class Error(Shape):
    code: str
    message: str
    details: Json = shown(sparse=True)


class Failure(Shape):
    success: bool
    error: Error


@dataclass(frozen=True)
class Operation:
    answers: Mapping[Any, Any]  # By status. The first is the usual one.
    listing: Listing | None
    body: Any
    strict: bool
    filters: type[Shape]
    query: Mapping[str, bool]  # Each parameter, and whether it is a filter, which takes one value.


class Section:
    """A heading of the API reference. Called, it declares a handler's operation under it.

    The handler's docstring gives the summary, and then the description.
    """

    security: Any = None
    query_error = 422

    def __init__(self, title: str) -> None:
        self.title = title

    def __call__(
        self,
        name: str,
        answer: type[Shape] | Listing | Mapping[Any, Any],
        *statuses: int,
        body: Any = None,
        strict: bool = False,
        filters: type[Shape] = Shape,
        parameters: Sequence[OpenApiParameter] = (),
    ) -> Callable[[Handler], Handler]:
        """`statuses` are those of success, if not 200, and the errors that cannot be inferred."""
        listing = answer if isinstance(answer, Listing) else None
        if listing:
            answer, filters, parameters = listing.page, listing.filters, [*parameters, *PAGING]
        if not isinstance(answer, Mapping):
            answer = dict.fromkeys([s for s in statuses if s < 300] or [200], answer)
        query = dict.fromkeys(filters.FIELDS, True)
        query |= {one.name: False for one in parameters if one.location == one.QUERY}
        operation = Operation(answer, listing, body, strict, filters, query)

        def declare(handler: Handler) -> Handler:
            errors = {401, 403, 429, 500, 503, *(status for status in statuses if status >= 400)}
            errors |= {400, 413, 422} if body else set()
            errors |= {self.query_error} if query.keys() - {"include"} else set()
            errors |= {404} if len(inspect.signature(handler).parameters) > 2 else set()
            responses = self.successes(operation.answers) | self.failures(sorted(errors))
            if FORMAT in parameters:
                responses |= {(200, m.partition(";")[0]): str for m in exports.MEDIA.values()}
            summary, _, description = inspect.cleandoc(handler.__doc__ or "").partition("\n\n")
            handler.operation = operation  # type: ignore[attr-defined]
            return extend_schema(
                operation_id=name,
                summary=summary.removesuffix("."),
                description=" ".join(description.split()),
                tags=[self.title],
                auth=self.security,
                parameters=[*([for_input(filters, False)] if filters.FIELDS else []), *parameters],
                request=_request(body, changing=handler.__name__ == "patch"),
                responses=responses,
            )(handler)

        return declare

    def successes(self, answers: Mapping[Any, Any]) -> dict[Any, Any]:
        return {status: _envelope(shape) for status, shape in answers.items()}

    def failures(self, statuses: Iterable[int]) -> dict[Any, Any]:
        return {s: OpenApiResponse(for_answer(Failure), _MEANINGS[s]) for s in statuses}


def _request(body: Any, changing: bool) -> Any:
    """A body that is not JSON is declared by media type."""
    if isinstance(body, Mapping):
        return {media: _request(one, changing) for media, one in body.items()}
    return for_input(body, changing) if hasattr(body, "FIELDS") else body


@cache
def _envelope(data: Any) -> Serializer | PolymorphicProxySerializer:
    """A tuple of shapes is any one of them."""
    if isinstance(data, tuple):
        name = "Or".join(shape.__name__ for shape in data)
        return PolymorphicProxySerializer(name, [_envelope(shape) for shape in data], None)
    return for_answer(shape_of(f"{data.__name__}Envelope", success=bool, data=data))
