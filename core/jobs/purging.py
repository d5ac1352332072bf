"""Housekeeping that must leave room for requests: short steps, with a pause after each."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from django.db.models import QuerySet

from core.db import sql
from core.jobs import tasks

DUTY = 0.25  # The share of its time that a purge works.
SLICE_SECONDS = 20
ROWS_AT_ONCE = 500

# Yields after each short transaction, outside it, how many things it has removed.
Steps = Iterator[int]


class Purge:
    """Decorates a generator of steps. A call works one slice, and the next goes on from there."""

    def __init__(self, steps: Callable[[], Steps]) -> None:
        self.steps = steps
        self.name = f"{steps.__module__}.{steps.__name__}"
        self._unfinished: Steps | None = None
        self._lock = threading.Lock()

    def register(self, *, every: float) -> None:
        tasks.register(self.name, self, queue=tasks.Queue.JOBS, every=every)

    def wake(self) -> None:
        tasks.wake(self.name)

    def __call__(self) -> int:
        with self._lock:
            steps, self._unfinished = self._unfinished or self.steps(), None
            removed, began = 0, time.monotonic()
            ends = began + SLICE_SECONDS
            for count in steps:
                removed += count
                sql.release()
                if pause_after_step(began, DUTY):
                    break
                if (began := time.monotonic()) > ends:
                    self._unfinished = steps
                    self.wake()
                    break
            return removed


def pause_after_step(began: float, duty: float) -> bool:
    """Rest so that work takes only this share of the time. Say whether the worker is stopping."""
    return tasks.stopping.wait((time.monotonic() - began) * (1 / duty - 1))


def in_pieces(rows: QuerySet[Any], **changes: Any) -> Steps:
    """Delete the rows, or make changes that take them out of `rows`."""
    while keys := list(rows.order_by().values_list("pk", flat=True)[:ROWS_AT_ONCE]):
        piece = rows.filter(pk__in=keys)
        yield (
            piece.update(**changes) if changes else piece.delete()[1].get(rows.model._meta.label, 0)
        )
