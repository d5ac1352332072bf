"""The OpenAPI document: what the views declare, and the headers that authentication adds to all."""

from functools import cache
from typing import Any

import orjson
from django.conf import settings

_RATE_HEADERS = {
    "X-RateLimit-Limit": "Requests allowed in any 60 seconds.",
    "X-RateLimit-Remaining": "Requests left in the window.",
    "X-RateLimit-Reset": "The Unix time when the oldest counted request leaves the window.",
}
_HEADERS = _RATE_HEADERS | {"Retry-After": "Seconds to wait before repeating the request."}


@cache
def openapi() -> bytes:
    from drf_spectacular.generators import SchemaGenerator

    generator = SchemaGenerator(urlconf=settings.API_URLCONF)  # type: ignore[no-untyped-call]
    document = generator.get_schema(public=True)  # type: ignore[no-untyped-call]
    _describe_headers(document)
    return orjson.dumps(document, default=str)


def openapi_of(name: str) -> bytes:
    """The same, under another service's name."""
    document = orjson.loads(openapi())
    document["info"]["title"] = f"{name} API"
    return orjson.dumps(document)


def _describe_headers(document: dict[str, Any]) -> None:
    document["components"]["headers"] = {
        name: {"description": meaning, "schema": {"type": "integer", "minimum": 0}}
        for name, meaning in _HEADERS.items()
    }
    for operations in document["paths"].values():
        for operation in operations.values():
            for status, response in operation["responses"].items():
                for name in {"401": {}, "429": _HEADERS}.get(status, _RATE_HEADERS):
                    reference = {"$ref": f"#/components/headers/{name}"}
                    response.setdefault("headers", {})[name] = reference
