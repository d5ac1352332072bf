"""Building blocks for the OpenAPI document. Serializers describe answers; they never build them."""

from copy import copy
from functools import cache
from typing import Any

from drf_spectacular.utils import (
    OpenApiParameter,
    OpenApiResponse,
    PolymorphicProxySerializer,
    inline_serializer,
)
from rest_framework import serializers

from core.api.params import IDEMPOTENCY_KEY

Shape = serializers.Serializer[Any]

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

INCLUDE_DETAILS = OpenApiParameter("include", str, description="`details` adds further fields.")
IDEMPOTENCY_HEADER = OpenApiParameter(
    "Idempotency-Key",
    str,
    OpenApiParameter.HEADER,
    pattern=f"^{IDEMPOTENCY_KEY}$",
    description="Makes the request safe to repeat, for the life of the account.",
)
REQUIRED_IDEMPOTENCY_HEADER = copy(IDEMPOTENCY_HEADER)
REQUIRED_IDEMPOTENCY_HEADER.required = True


class ErrorSerializer(Shape):
    code = serializers.CharField()
    message = serializers.CharField()
    details = serializers.DictField(required=False)


class FailureSerializer(Shape):
    success = serializers.BooleanField()
    error = ErrorSerializer()


@cache
def envelope(data: type[Shape]) -> Shape:
    name = data.__name__.removesuffix("Serializer")
    fields = {"success": serializers.BooleanField(), "data": data()}
    return inline_serializer(f"{name}Envelope", fields)


def either(name: str, *shapes: type[Shape]) -> PolymorphicProxySerializer:
    """For a status that comes with one of several answers."""
    return PolymorphicProxySerializer(name, list(map(envelope, shapes)), None)


def answers(successes: dict[int, type[Shape]], *errors: int) -> dict[Any, Any]:
    """For `extend_schema(responses=…)`. The errors that any endpoint can give are added."""
    return {status: envelope(data) for status, data in successes.items()} | {
        status: OpenApiResponse(FailureSerializer, _MEANINGS[status])
        for status in sorted({401, 403, 429, 500, 503, *errors})
    }
