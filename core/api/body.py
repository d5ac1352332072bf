"""Request bodies, read from the server's stream: Django's own reader misses chunked ones."""

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from django.http import HttpRequest
from rest_framework.request import Request

from core.api import budget
from core.db import sql
from core.errors import InvalidJson, PayloadTooLarge, Refusal

MAX_JSON_BYTES = budget.LARGEST_BYTES
# Each can open an array or object, which takes forty times its text in memory.
MAX_BRACKETS = 200_000
# A client that is still sending sees a broken pipe instead of our answer, unless we read on.
MAX_DISCARDED_BYTES = 32 * 2**20
CHUNK_BYTES = 2**16
_READ, _ROOM = "crawlme.body_read", "crawlme.body_room"  # In a request's META.
# A stranger's stalled upload holds a thread, so only this many are read on at once.
_strangers = threading.Semaphore(4)


def declared_length(meta: dict[str, Any]) -> int | None:
    return int(meta["CONTENT_LENGTH"]) if meta.get("CONTENT_LENGTH") else None


def body_chunks(request: HttpRequest | Request, max_bytes: int) -> Iterator[bytes]:
    sql.release()
    meta = request.META
    meta[_READ] = True
    declared = declared_length(meta)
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


def discard(request: HttpRequest | Request, *, stranger: bool = False) -> None:
    """Read a body that nobody has asked for, so that its sender gets the answer."""
    meta = request.META
    if _READ in meta or not (declared_length(meta) or "HTTP_TRANSFER_ENCODING" in meta):
        return
    if stranger and not _strangers.acquire(blocking=False):
        return
    try:
        with suppress(Refusal):
            next(body_chunks(request, 0), None)
    finally:
        if stranger:
            _strangers.release()


def release(request: HttpRequest) -> None:
    """Give back the room that `json_object` took."""
    if room := request.META.pop(_ROOM, None):
        room.close()


def json_object(request: HttpRequest | Request, *, optional: bool = False) -> dict[str, Any]:
    body = _whole(request)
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


def _whole(request: HttpRequest | Request) -> bytes:
    chunks, declared = body_chunks(request, MAX_JSON_BYTES), declared_length(request.META)
    if declared is not None and declared <= budget.SMALL_BYTES:
        return b"".join(chunks)
    room = request.META[_ROOM] = ExitStack()
    whole: bytes = room.enter_context(budget.admitted(chunks)).read()
    return whole


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
