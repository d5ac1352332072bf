"""Free fetches: requests that we make for a tenant, and that no credit pays for.

They are counted by the day, in UTC. Work asks before it starts and counts as it goes, so jobs that
run side by side can pass the limit by what they have open.
"""

import math
import time
from datetime import UTC, datetime, timedelta
from enum import Enum, auto

from django.utils import timezone

from accounts.free_allowance import limits
from accounts.free_allowance.limits import MEGABYTE, Standing
from core.errors import Refusal

MONITORING_PERCENT = 80
UNPROVED_PERCENT = 10
ENTRIES_PER_FETCH = 1000
TAB_SECONDS = 1


class Share(Enum):
    """How much of the day's fetches some work may take."""

    ALL = auto()
    MONITORING = auto()  # Work that could use any number leaves some for the rest.
    UNPROVED = auto()  # Unpaid looks at hosts that the account has not shown to be its own.


class FetchesUsedUp(Refusal):
    """A request is refused with this. A job waits `until` there are more."""

    status, code = 429, "FREE_FETCHES_USED_UP"

    def __init__(self, tenant: Standing, wanted: int = 1) -> None:
        self.until = renews_at()
        allowed = f"today's {tenant.fetch_limit:,} free fetches"
        if remaining := _left(tenant, Share.ALL):
            cause = f"This needs {wanted:,} of {allowed}, and {remaining:,} are left."
        else:
            cause = f"All of {allowed} are used up."
        super().__init__(
            f"{cause} They renew at 00:00 UTC. {limits.way_to_more(tenant)}",
            limit=tenant.fetch_limit,
            renews_at=self.until,
        )
        seconds = math.ceil((self.until - timezone.now()).total_seconds())
        self.headers = {"Retry-After": str(seconds)}


def renews_at() -> datetime:
    return datetime.combine(limits.today() + timedelta(1), datetime.min.time(), UTC)


def left(account_id: int, share: Share = Share.ALL) -> int:
    return _left(limits.standing(account_id), share)


def to_spare(account_id: int, share: Share) -> int:
    """For work that can wait for any time: it leaves half of the share to all else."""
    tenant = limits.standing(account_id)
    return _left(tenant._replace(fetch_limit=tenant.fetch_limit // 2), share)


def require(account_id: int, wanted: int = 1) -> int:
    """Return how many are left."""
    tenant = limits.standing(account_id)
    if (remaining := _left(tenant, Share.ALL)) < wanted:
        raise FetchesUsedUp(tenant, wanted)
    return remaining


def count(account_id: int, made: int = 1, share: Share = Share.ALL) -> None:
    """It never refuses, and takes no lock in the caller's transaction."""
    if made > 0:
        unproved = made if share is Share.UNPROVED else 0
        limits.add_use(account_id, fetches=made, unproved=unproved)


def take(account_id: int, wanted: int = 1) -> None:
    require(account_id, wanted)
    count(account_id, wanted)


def for_reading(size: int, entries: int = 0) -> int:
    """What a large file or sitemap counts for, besides its request."""
    return max(size // MEGABYTE, entries // ENTRIES_PER_FETCH)


class Tab:
    """For many fetches in a row: it goes to the database about once a second, and at its end."""

    def __init__(self, account_id: int) -> None:
        self.account_id = account_id
        self.unwritten = self.remaining = 0
        self.asked_at = -math.inf

    def require(self) -> None:
        if self.unwritten >= self.remaining or time.monotonic() > self.asked_at + TAB_SECONDS:
            self.close()
            self.remaining, self.asked_at = require(self.account_id), time.monotonic()

    def count(self, made: int = 1) -> None:
        self.unwritten += made

    def close(self) -> None:
        made, self.unwritten, self.remaining = self.unwritten, 0, 0
        count(self.account_id, made)


def _left(tenant: Standing, share: Share) -> int:
    percent = 100 if share is Share.ALL else MONITORING_PERCENT
    remaining = tenant.fetch_limit * percent // 100 - tenant.fetches
    if share is Share.UNPROVED:
        unproved_limit = tenant.fetch_limit * UNPROVED_PERCENT // 100
        remaining = min(remaining, unproved_limit - tenant.unproved_fetches)
    return max(0, remaining)
