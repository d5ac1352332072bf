"""Requests that take seconds, or fetch a customer's URL, share part of the web threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from core.errors import RateLimited
from core.jobs.shares import Shares

THREADS = 48  # Of a web process's 64. The rest are always there for quick requests.
SHARE = 8
RETRY_SECONDS = 5

_shares = Shares(THREADS, SHARE)
_lock = threading.Lock()


class TooManyAtOnce(RateLimited):
    def __init__(self) -> None:
        super().__init__(RETRY_SECONDS)
        self.message = (
            "Too many slow requests, such as checks, tests, dry runs and exports, are running at"
            f" once. Nothing was done. Try again in {RETRY_SECONDS} s."
        )


@contextmanager
def slow_request(tenant: int) -> Iterator[None]:
    """Refuses beyond the tenant's share, since a request that waited would hold its thread too."""
    with _lock:
        if not _shares.has_room(tenant):
            raise TooManyAtOnce
        _shares.take(tenant)
    try:
        yield
    finally:
        with _lock:
            _shares.give_back(tenant)
