"""Unpaid storage: what we keep for a tenant, and that no credit pays for.

Each store measures itself from its own rows, so there is no total that could drift from them.
"""

import time
from collections.abc import Callable
from typing import Any

from django.db.models import BigIntegerField, Q, QuerySet, Sum, TextField
from django.db.models.functions import Cast, Length

from accounts.free_allowance import limits
from accounts.free_allowance.limits import MEGABYTE, Standing
from accounts.models import Account
from core.errors import Refusal

RECORDS = "records"
MEASURE_SECONDS = 2

# Gives the bytes that these accounts have in one store.
Measure = Callable[[QuerySet[Account]], int]
STORES: dict[str, Measure] = {}


class StorageFull(Refusal):
    status, code = 409, "FREE_STORAGE_FULL"

    def __init__(self, tenant: Standing) -> None:
        super().__init__(
            f"This does not fit in the {tenant.storage_limit // MEGABYTE:,} MB of free storage."
            " To make room, confirm or cancel imports, dismiss a watch's held URLs, or delete"
            f" watches or sites. {limits.way_to_more(tenant)}",
            limit_bytes=tenant.storage_limit,
        )


def store(name: str) -> Callable[[Measure], Measure]:
    """Declares a store, in a module that its app's `tasks` imports. Measuring must be cheap."""
    return lambda measure: STORES.setdefault(name, measure)


def total(rows: QuerySet[Any], size: Any) -> int:
    return int(rows.aggregate(bytes=Sum(size, output_field=BigIntegerField()))["bytes"] or 0)


def length(field: str) -> Length:
    """Of a text or JSON field."""
    return Length(Cast(field, TextField()))


def wide(field: str) -> Cast:
    """A count that can be multiplied by a size without overflowing."""
    return Cast(field, BigIntegerField())


def measured(accounts: QuerySet[Account]) -> dict[str, int]:
    return {name: measure(accounts) for name, measure in sorted(STORES.items())}


def by_store(tenant: Standing) -> dict[str, int]:
    accounts = Account.objects.filter(Q(pk=tenant.tenant_id) | Q(reseller=tenant.tenant_id))
    return measured(accounts) | {RECORDS: tenant.kept_bytes}


def require(account_id: int, size: int) -> int:
    """Return the room that is left after so many more bytes."""
    tenant = limits.standing(account_id)
    if (room := tenant.storage_limit - sum(by_store(tenant).values()) - size) < 0:
        raise StorageFull(tenant)
    return room


def has_plenty(account_id: int) -> bool:
    """For what can do without: it leaves half of the room to all else."""
    tenant = limits.standing(account_id)
    return 2 * sum(by_store(tenant).values()) < tenant.storage_limit


def keep(account_id: int, size: int) -> None:
    """Count rows that are never deleted. It takes no lock in the caller's transaction."""
    if size:
        limits.add_use(account_id, kept_bytes=size)


class Room:
    """For a job that stores piece after piece. It measures only now and then.

    Between two measurings it uses a quarter of the room at most, as other jobs may be storing too.
    """

    def __init__(self, account_id: int) -> None:
        self.account_id = account_id
        self.spare = 0
        self.measured_at = 0.0

    def take(self, size: int) -> None:
        """Call it before storing each piece, once the one before is stored."""
        self.spare -= size
        if size and (self.spare < 0 or time.monotonic() > self.measured_at + MEASURE_SECONDS):
            self.spare, self.measured_at = require(self.account_id, size) // 4, time.monotonic()
