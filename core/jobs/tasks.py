"""Background tasks. A task takes no arguments: it finds what is due in the database."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from celery import Celery
from django.db import close_old_connections, transaction

from core.jobs.broker import broker_settings

logger = logging.getLogger(__name__)

WAKE_UP_SECONDS = 30  # An older wake-up is dropped; beat has sent another since.
# The pause between sends grows while wake-ups keep coming, since the workers are awake by then.
SHORTEST_GAP_SECONDS, LONGEST_GAP_SECONDS = 0.005, 0.2
LULL_SECONDS = 0.02  # So long without one, and they have stopped coming.

# Set when the worker has been told to stop. A task that loops ends its slice early.
stopping = threading.Event()


class Queue(StrEnum):
    """Each has a worker process of its own."""

    DELIVERIES = "deliveries"
    CRAWLS = "crawls"
    JOBS = "jobs"


@dataclass(frozen=True)
class Task:
    name: str
    queue: Queue
    every: float
    run: Callable[[], object]
    slots: threading.Semaphore

    def run_in_worker(self) -> None:
        if not self.slots.acquire(blocking=False):
            return
        try:
            self.run()
        finally:
            self.slots.release()
            close_old_connections()


REGISTRY: dict[str, Task] = {}


def register(
    name: str, run: Callable[[], object], *, queue: Queue, every: float, at_once: int = 1
) -> None:
    """Call from an app's `tasks` module. Beat wakes the task `every` so many seconds.

    At most `at_once` runs share one worker; a further wake-up is dropped. Runs on different
    workers can always overlap.
    """
    REGISTRY[name] = Task(name, queue, every, run, threading.Semaphore(at_once))


def wake(name: str) -> None:
    """Run the task soon after this transaction commits. Never waits, and never fails."""
    transaction.on_commit(lambda: wake_now(name))


def wake_now(name: str) -> None:
    _publisher.add(name)


def wake_all(queue: Queue) -> None:
    for task in REGISTRY.values():
        if task.queue == queue:
            wake_now(task.name)


class _Publisher:
    """Sends from one thread, since a frozen broker blocks, and merges wake-ups that pile up."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.changed = threading.Condition()
        self.thread: threading.Thread | None = None

    def add(self, name: str) -> None:
        with self.changed:
            self.names.add(name)
            if self.thread is None or not self.thread.is_alive():
                self.thread = threading.Thread(target=self._run, daemon=True, name="publisher")
                self.thread.start()
            self.changed.notify()

    def _run(self) -> None:
        app = Celery(set_as_current=False, fixups=[])
        app.conf.update(
            broker_settings(socket_timeout=0.2, socket_connect_timeout=0.2, max_retries=0),
            task_publish_retry=False,
        )
        gap = SHORTEST_GAP_SECONDS
        while True:
            with self.changed:
                if not self.changed.wait_for(lambda: self.names, LULL_SECONDS):
                    gap = SHORTEST_GAP_SECONDS
                    self.changed.wait_for(lambda: self.names)
                names, self.names = self.names, set()
            try:
                for name in names:
                    queue = REGISTRY[name].queue.value
                    app.send_task(name, queue=queue, expires=WAKE_UP_SECONDS, ignore_result=True)
            except Exception as error:
                logger.warning("A wake-up was not sent, so its work waits for beat: %r", error)
                time.sleep(1)
            time.sleep(gap)
            gap = min(gap * 1.2, LONGEST_GAP_SECONDS)


_publisher = _Publisher()
