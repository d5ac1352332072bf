import threading
import time
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import TLRUCache

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """What one process's threads remember for a while. Forgetting only ever costs a call."""

    def __init__(self, size: int = 20_000) -> None:
        self._entries: TLRUCache[Hashable, tuple[Value, float]] = TLRUCache(
            size, ttu=lambda _, entry, now: now + entry[1], timer=time.time
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            entry = self._entries.get(key)
        return entry[0] if entry else None

    def put(self, key: Hashable, value: Value, seconds: float) -> None:
        with self._lock:
            self._entries[key] = (value, seconds)

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._entries.pop(key, None)
