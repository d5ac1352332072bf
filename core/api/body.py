"""Request bodies, read from the server's stream: Django's own reader misses chunked ones."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn

from django.http import HttpRequest
from rest_framework.request import Request

from core import sql
from core.errors import InvalidJson, PayloadTooLarge, Refusal

MAX_JSON_BYTES = 4 * 2**20
# Each can open an array or object, which takes forty times its text in memory.
MAX_BRACKETS = 200_000
# A client that is still sending sees a broken pipe instead of our answer, unless we read on.
MAX_DISCARDED_BYTES = 32 * 2**20
CHUNK_BYTES = 2**18


def body_chunks(request: HttpRequest | Request, max_bytes: int) -> Iterator[bytes]:
    sql.release()
    meta = request.META
    declared = int(meta["CONTENT_LENGTH"]) if meta.get("CONTENT_LENGTH") else None
    # Only a server that ends the stream itself may be read past the declared length.
    stream = meta["wsgi.input"] if meta.get("wsgi.input_terminated") else request
    give_up = max_bytes + MAX_DISCARDED_BYTES
    received = 0
    while max(received, declared or 0) <= give_up and (chunk := stream.read(CHUNK_BYTES)):
        received += len(chunk)
        if max(received, declared or 0) <= max_bytes:
            yield chunk
        if received == declared:
            break
    if max(received, declared or 0) > max_bytes:
        raise PayloadTooLarge(f"The body is over {max_bytes:,} bytes. Send it in parts.")
    if declared is not None and received != declared:
        raise InvalidJson(f"The body ended after {received:,} of {declared:,} bytes.")


def discard(request: HttpRequest | Request) -> None:
    """Read what is left of a refused request's body, so that its sender gets the refusal."""
    with suppress(Refusal):
        next(body_chunks(request, 0), None)


def json_object(request: HttpRequest | Request, *, optional: bool = False) -> dict[str, Any]:
    body = b"".join(body_chunks(request, MAX_JSON_BYTES))
    if optional and not body:
        return {}
    if body.count(b"[") + body.count(b"{") > MAX_BRACKETS:
        raise InvalidJson(f"The body has over {MAX_BRACKETS:,} opening brackets.")
    try:
        value = json.loads(body, parse_constant=_refuse_constant)
    except RecursionError:
        raise InvalidJson("The body is nested too deeply.") from None
    except ValueError as error:
        raise InvalidJson(f"The body is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidJson("The body must be a JSON object.")
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
