"""Bounds the request bodies that a web process has in memory at once.

Parsed, a body can take twenty times its size, and every thread can have one. So a large body
arrives on disk, where a slow sender costs nothing, and then waits until there is room.
"""

import ctypes
import gc
import platform
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import Any

SMALL_BYTES = 2**15  # These need no room: all threads together hold few of them.
ORDINARY_BYTES = 2**17  # Such as 1,000 URLs. These stay off the disk.
LARGEST_BYTES = 4 * 2**20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


class Budget:
    """Room lapses after `seconds`, or a request that waits on a slow host could keep it all."""

    def __init__(self, size: int, seconds: float) -> None:
        self.size, self.seconds = size, seconds
        self.taken: dict[object, tuple[int, float]] = {}  # Each with when it lapses.
        self.freed = threading.Condition()

    @property
    def free(self) -> int:
        now = time.monotonic()
        return self.size - sum(size for size, lapses in self.taken.values() if lapses > now)

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        holder = object()
        with self.freed:
            while self.free < min(size, self.size):
                self.freed.wait(self.seconds / 10)
            self.taken[holder] = size, time.monotonic() + self.seconds
        try:
            yield
        finally:
            with self.freed:
                del self.taken[holder]
                self.freed.notify_all()


# Apart, so that large bodies never hold up ordinary ones.
FOR_ORDINARY = Budget(8 * ORDINARY_BYTES, seconds=1)
FOR_LARGE = Budget(LARGEST_BYTES, seconds=10)


@contextmanager
def admitted(chunks: Iterable[bytes], weight: int = 1) -> Iterator[Any]:
    """The whole body, once there is room for `weight` times its size, or it is alone."""
    with SpooledTemporaryFile(ORDINARY_BYTES) as spool:
        size = sum(map(spool.write, chunks))
        spool.seek(0)
        is_large = size > ORDINARY_BYTES
        with (FOR_LARGE if is_large else FOR_ORDINARY).room_for(weight * size):
            if is_large:
                gc.collect()  # Earlier bodies hang in cycles, and the collector counts no bytes.
            yield spool


def return_freed_memory() -> None:
    """Left to itself, glibc keeps as much for every thread as the largest block that it freed."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**19)
        mallopt(_M_TRIM_THRESHOLD, 2**20)
