"""Fair turns at SQLite's one write lock.

SQLite's own waiters sleep and try again, so one that writes without pause can shut them out. Here
threads queue in order, and processes take turns of equal length, so that a worker's long
transactions do not slow each of the API's short ones.
"""

import fcntl
import os
import threading
import time
from collections import deque
from functools import cache

TURN_SECONDS = 0.02
# Bytes of the lock file. Whoever waits for the write lock holds the door, so the process that has
# just had its turn cannot get in ahead.
DOOR, WRITE = 0, 1


class Turns:
    def __init__(self, path: str) -> None:
        self.file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self.mutex = threading.Lock()
        self.queue: deque[threading.Event] = deque()
        self.turn_ends: float | None = None  # Set while this process has the write lock.

    def take(self, timeout: float) -> bool:
        called = threading.Event()
        with self.mutex:
            self.queue.append(called)
            first = len(self.queue) == 1
        try:
            if not (first or called.wait(timeout)):
                self._leave(called)
                return False
            if self.turn_ends is None:
                self._lock_for_this_process()
        except BaseException:
            self._leave(called)
            raise
        return True

    def give_back(self) -> None:
        self._leave(self.queue[0])

    def _lock_for_this_process(self) -> None:
        fcntl.lockf(self.file, fcntl.LOCK_EX, 1, DOOR)
        try:
            fcntl.lockf(self.file, fcntl.LOCK_EX, 1, WRITE)
        finally:
            fcntl.lockf(self.file, fcntl.LOCK_UN, 1, DOOR)
        self.turn_ends = time.monotonic() + TURN_SECONDS

    def _leave(self, place: threading.Event) -> None:
        with self.mutex:
            was_first = self.queue[0] is place
            self.queue.remove(place)
            if not was_first:
                return
            if self.turn_ends and (not self.queue or time.monotonic() >= self.turn_ends):
                self.turn_ends = None
                fcntl.lockf(self.file, fcntl.LOCK_UN, 1, WRITE)
            if self.queue:
                self.queue[0].set()


_opening = threading.Lock()
_turns = cache(Turns)
os.register_at_fork(after_in_child=_turns.cache_clear)


def turns_at(path: str) -> Turns:
    with _opening:
        return _turns(path)
