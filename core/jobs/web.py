"""Requests that take seconds, or fetch a customer's URL, share part of the web threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.http import StreamingHttpResponse

from core.db import sql
from core.errors import RateLimited
from core.jobs.shares import Shares

SHARE = 8
PATIENCE_SECONDS = 1
RETRY_SECONDS = 5

# Of a web process's 64 threads, so some are always left for quick requests.
_running = Shares(40, SHARE)
_waiting = Shares(12, SHARE)
_changed = threading.Condition()


class TooManyAtOnce(RateLimited):
    def __init__(self) -> None:
        super().__init__(RETRY_SECONDS)
        self.message = (
            "Too many slow requests, such as checks, tests, dry runs and exports, are running at"
            f" once. Nothing was done. Try again in {RETRY_SECONDS} s."
        )


@contextmanager
def slow_request(tenant: int) -> Iterator[None]:
    """Beyond the tenant's share, a few wait a moment and the rest are refused.

    A request that waits holds its thread too.
    """
    sql.release()
    with _changed:
        if not _running.has_room(tenant) and _waiting.has_room(tenant):
            _waiting.take(tenant)
            _changed.wait_for(lambda: _running.has_room(tenant), PATIENCE_SECONDS)
            _waiting.give_back(tenant)
        if not _running.has_room(tenant):
            raise TooManyAtOnce
        _running.take(tenant)
    try:
        yield
    finally:
        with _changed:
            _running.give_back(tenant)
            _changed.notify_all()


def slow_download(tenant: int, response: StreamingHttpResponse) -> None:
    """A download does its work while it is sent, so it keeps its place until it is closed."""

    def keep_place(pieces: Any) -> Iterator[bytes]:
        with slow_request(tenant):
            yield b""
            yield from pieces

    stream = keep_place(response.streaming_content)
    next(stream)
    response.streaming_content = stream
