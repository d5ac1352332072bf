"""How a process divides some threads between tenants.

A tenant is a reseller with its customers, or an account that has no reseller.
"""

from collections import Counter


class Shares:
    """Half of the threads are kept for tenants that have none, so a few floods cannot take all.

    The caller makes its calls one at a time.
    """

    def __init__(self, threads: int, share: int) -> None:
        self.threads, self.share = threads, share
        self.held: Counter[int] = Counter()
        self.total = 0

    def has_room(self, tenant: int) -> bool:
        held = self.held[tenant]
        return held < self.share and self.total < (self.threads // 2 if held else self.threads)

    def take(self, tenant: int) -> None:
        self.held[tenant] += 1
        self.total += 1

    def give_back(self, tenant: int) -> None:
        self.held -= Counter([tenant])
        self.total -= 1

    def is_ahead_of(self, tenant: int, waiter: int) -> bool:
        """Whether a thread that `tenant` gave back would go to `waiter`, who has found no room."""
        if tenant == waiter:
            return True
        held = self.held[waiter]
        if not held:
            return True
        return held < min(self.share, self.held[tenant]) and self.total <= self.threads // 2
