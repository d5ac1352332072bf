"""How large a tenant's free allowance is, and what its own row has counted."""

from datetime import date
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from core import options
from core.db import sql

MEGABYTE = 2**20


class Standing(NamedTuple):
    tenant_id: int
    grows_with_credits: bool  # It has the starter's limits, until it first gets real credits.
    fetch_limit: int
    storage_limit: int  # In bytes.
    fetches: int  # Today's.
    unproved_fetches: int
    kept_bytes: int


def today() -> date:
    return timezone.now().date()


def standing(account_id: int) -> Standing:
    """Of the account's tenant, in one query."""
    tenant_id, sandbox, real_credits, fetch_limit, megabytes, is_today, *counts, kept = (
        sql.fetch_one(
            "SELECT t.id, t.sandbox, (SELECT id FROM accounts_ledgerentry"
            "  WHERE account_id = t.id AND amount > 0 AND kind IN ('adjustment', 'purchase')"
            "  LIMIT 1),"
            " t.free_fetches_per_day, t.free_storage_mb,"
            " u.day = %s, u.fetches, u.unproved_fetches, u.kept_bytes"
            " FROM accounts_account a"
            " JOIN accounts_account t ON t.id = coalesce(a.reseller_id, a.id)"
            " LEFT JOIN accounts_freeuse u ON u.tenant_id = t.id WHERE a.id = %s",
            [today(), account_id],
        )
    )
    settings = options.current()
    if real_credits and not sandbox:
        usual = settings.free_fetches_per_day, settings.free_storage_mb
    else:
        usual = settings.starter_fetches_per_day, settings.starter_storage_mb
    fetches, unproved = counts if is_today else (0, 0)
    return Standing(
        tenant_id,
        not (real_credits or sandbox) and (fetch_limit, megabytes) == (None, None),
        usual[0] if fetch_limit is None else fetch_limit,
        (usual[1] if megabytes is None else megabytes) * MEGABYTE,
        fetches,
        unproved,
        kept or 0,
    )


def add_use(account_id: int, *, fetches: int = 0, unproved: int = 0, kept_bytes: int = 0) -> None:
    """After the caller's commit, so that the row is never locked together with another."""
    statement = (
        "INSERT INTO accounts_freeuse AS u (tenant_id, day, fetches, unproved_fetches, kept_bytes)"
        " SELECT coalesce(reseller_id, id), %s, %s, %s, %s FROM accounts_account WHERE id = %s"
        f" ON CONFLICT (tenant_id) DO UPDATE SET day = {sql.GREATEST}(u.day, excluded.day),"
        " fetches = excluded.fetches + CASE WHEN u.day < excluded.day THEN 0 ELSE u.fetches END,"
        " unproved_fetches = excluded.unproved_fetches"
        "  + CASE WHEN u.day < excluded.day THEN 0 ELSE u.unproved_fetches END,"
        " kept_bytes = u.kept_bytes + excluded.kept_bytes"
    )
    values = [today(), fetches, unproved, kept_bytes, account_id]
    transaction.on_commit(lambda: sql.execute(statement, values), robust=True)


def way_to_more(tenant: Standing) -> str:
    if tenant.grows_with_credits:
        return "The free allowance grows with the first credits."
    return "For a larger free allowance, ask whoever gives you credits."
