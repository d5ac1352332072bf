"""Bounds the request bodies that a web process has in memory at once.

Parsed, a body can take twenty times its size, and every thread can have one. So a large body
arrives on disk, where a slow sender costs nothing, and then waits until there is room.
"""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile

SMALL_BYTES = 2**15  # These need no room: all threads together hold few of them.
ORDINARY_BYTES = 2**17  # Such as 1,000 URLs. These stay off the disk.
LARGEST_BYTES = 4 * 2**20
TOTAL_BYTES = LARGEST_BYTES + 8 * ORDINARY_BYTES
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


class Budget:
    def __init__(self, size: int) -> None:
        self.free = size
        self.freed = threading.Condition()

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        with self.freed:
            self.freed.wait_for(lambda: size <= self.free)
            self.free -= size
        try:
            yield
        finally:
            with self.freed:
                self.free += size
                self.freed.notify_all()


BUDGET = Budget(TOTAL_BYTES)


@contextmanager
def admitted(chunks: Iterable[bytes], weight: int = 1) -> Iterator["SpooledTemporaryFile[bytes]"]:
    """The whole body, once there is room for `weight` times its size.

    None needs more than the largest JSON body, since a form's files are never read whole.
    """
    with SpooledTemporaryFile(ORDINARY_BYTES) as spool:
        size = sum(map(spool.write, chunks))
        spool.seek(0)
        with BUDGET.room_for(min(weight * size, LARGEST_BYTES)):
            if size > ORDINARY_BYTES:
                gc.collect()  # Earlier bodies hang in cycles, and the collector counts no bytes.
            yield spool


def return_freed_memory() -> None:
    """Left to itself, glibc keeps as much for every thread as the largest block that it freed."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**19)
        mallopt(_M_TRIM_THRESHOLD, 2**20)
