import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """What one process remembers for a while. Forgetting only ever costs a call."""

    def __init__(self, size: int = 20_000) -> None:
        self.size = size
        self.entries: OrderedDict[Hashable, tuple[float, Value]] = OrderedDict()
        self.lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        entry = self.entries.get(key)
        return entry[1] if entry and time.time() < entry[0] else None

    def put(self, key: Hashable, value: Value, seconds: float) -> None:
        with self.lock:
            self.entries[key] = (time.time() + seconds, value)
            self.entries.move_to_end(key)
            if len(self.entries) > self.size:
                self.entries.popitem(last=False)

    def forget(self, key: Hashable) -> None:
        with self.lock:
            self.entries.pop(key, None)
