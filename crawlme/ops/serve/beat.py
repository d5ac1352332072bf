"""Celery's beat, with no state of its own: any number can run, and each wakes every task."""

import logging
import math
import time
from typing import Any

from celery import beat
from django.db import DatabaseError, close_old_connections

from core.jobs import heartbeat, tasks

logger = logging.getLogger(__name__)


class Scheduler(beat.Scheduler):
    # Celery's own producer waits for a lost broker, with pauses that grow to half a minute.
    producer: Any = None
    _recorded_at = -math.inf

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        tasks.wake_now(entry.task)

    def adjust(self, n: Any, drift: float = 0) -> Any:
        """Celery wakes 10 ms early for each task, and spins until it is due."""
        return n

    def tick(self, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() - self._recorded_at >= heartbeat.INTERVAL_SECONDS:
            self._recorded_at = time.monotonic()
            try:
                heartbeat.record(heartbeat.BEAT)
            except DatabaseError as error:
                logger.warning("Beat could not reach the database: %s", error)
            finally:
                close_old_connections()
        return super().tick(*args, **kwargs)
