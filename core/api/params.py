"""Query parameters and headers that several endpoints share."""

import re

from rest_framework.request import Request

from core.db import paging
from core.errors import MalformedRequest, Refusal

IDEMPOTENCY_KEY = r"[A-Za-z0-9_.:-]{1,128}"
_NUMBER = re.compile(r"([+-]?)([0-9]+)")


class BadCursor(Refusal):
    def __init__(self) -> None:
        super().__init__("cursor must be the next_cursor of an earlier page.", field="cursor")


def cursor(request: Request) -> int | None:
    text = request.query_params.get("cursor", "")
    if (position := paging.position(text)) is None and text:
        raise BadCursor
    return position


def idempotency_key(request: Request) -> str | None:
    key: str | None = request.META.get("HTTP_IDEMPOTENCY_KEY")
    if key is not None and not re.fullmatch(IDEMPOTENCY_KEY, key):
        raise MalformedRequest(
            "Idempotency-Key must be 1 to 128 letters, digits or the characters _ - . :",
            field="Idempotency-Key",
        )
    return key


def clamped(request: Request, name: str, *, default: int, maximum: int) -> int:
    """A number from 1 to `maximum`; anything that is not a number takes the default."""
    if not (number := _NUMBER.fullmatch(request.query_params.get(name, "").strip())):
        return default
    return max(1, min(maximum, int(f"{number[1]}0{number[2].lstrip('0')[:20]}")))


def wants_details(request: Request) -> bool:
    return "details" in request.query_params.get("include", "").lower().split(",")
