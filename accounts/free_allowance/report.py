"""The free allowance, as one of the tenant's accounts may see it."""

from datetime import datetime
from typing import NamedTuple

from accounts.free_allowance import fetches, limits, storage
from accounts.models import Account


class Fetches(NamedTuple):
    used: int
    limit: int
    renews_at: datetime


class Store(NamedTuple):
    name: str
    used_bytes: int


class Storage(NamedTuple):
    used_bytes: int
    limit_bytes: int
    stores: list[Store]


class Report(NamedTuple):
    shared: bool
    grows_with_credits: bool
    fetches: Fetches
    storage: Storage


def of(account_id: int) -> Report:
    """A managed customer sees the totals that limit it, but only its own part of each store."""
    tenant = limits.standing(account_id)
    stores = whole = storage.by_store(tenant)
    if is_managed := tenant.tenant_id != account_id:
        stores = storage.measured(Account.objects.filter(pk=account_id))
    return Report(
        is_managed or Account.objects.filter(reseller=account_id).exists(),
        tenant.grows_with_credits,
        Fetches(tenant.fetches, tenant.fetch_limit, fetches.renews_at()),
        Storage(sum(whole.values()), tenant.storage_limit, [Store(*s) for s in stores.items()]),
    )
