"""What an agent may spend in all. It picks each call's maximum itself, so this is the owner's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from crawlme_client.errors import Refused, spelled


@dataclass
class Call:
    cost: float


class Budget:
    def __init__(self, total: float | None) -> None:
        self.left = float("inf") if total is None else total
        self.crawls: dict[str, float] = {}  # What is still set aside for each.
        self._lock = threading.Lock()

    @contextmanager
    def spending(self, max_cost: float) -> Iterator[Call]:
        """Sets the maximum aside, since calls run side by side, and gives back what is not used.

        A call whose cost is never learned counts in full.
        """
        with self._lock:
            if max_cost > self.left:
                message = f"This session has {spelled(self.left)} left, and max_cost is more."
                raise Refused("BUDGET_USED_UP", message)
            self.left = round(self.left - max_cost, 2)
        call = Call(max_cost)
        try:
            yield call
        except Refused as refusal:
            call.cost = refusal.sent.cost if refusal.sent else 0
            raise
        except ValueError:
            call.cost = 0
            raise
        finally:
            self._give_back(max_cost - call.cost)

    def crawl_ended(self, crawl_id: str, cost: float) -> None:
        self._give_back(self.crawls.pop(crawl_id, cost) - cost)

    def _give_back(self, credits: float) -> None:
        with self._lock:
            self.left = round(self.left + credits, 2)
