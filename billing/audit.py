"""Credits come once for a payment, and go back once."""

from collections.abc import Iterator

from accounts.models import Account
from billing.models import Purchase
from core import audit
from core.db import sql


@audit.check
def purchases_equal_their_entries() -> Iterator[str]:
    for bounds in audit.id_ranges(Account, 100):
        for (account_id,) in sql.fetch_all(
            "SELECT id FROM accounts_account a WHERE id BETWEEN %s AND %s AND EXISTS ("
            " SELECT coalesce(sum(credits), 0), coalesce(-sum(taken_back), 0) FROM billing_purchase"
            " WHERE account_id = a.id AND status = 'paid' EXCEPT"
            " SELECT coalesce(sum(CASE WHEN kind = 'purchase' THEN amount END), 0),"
            " coalesce(sum(CASE WHEN kind <> 'purchase' THEN amount END), 0)"
            " FROM accounts_ledgerentry WHERE account_id = a.id"
            " AND kind IN ('purchase', 'reversal', 'reinstated'))",
            bounds,
        ):
            yield f"Account {account_id} has purchases that disagree with its ledger."


@audit.check
def purchases_follow_their_payments() -> Iterator[str]:
    for bounds in audit.id_ranges(Purchase, 5000):
        for pk, credits, total, returned, taken_back, is_lost in sql.fetch_all(
            "SELECT id, credits, total, returned, taken_back,"
            " status IN ('open', 'processing') AND due_at IS NULL"
            " FROM billing_purchase WHERE id BETWEEN %s AND %s",
            bounds,
        ):
            if taken_back != credits * returned // (total or 1):
                yield f"Purchase {pk} has not given back the share that its payment has."
            if is_lost:
                yield f"Purchase {pk} is unsettled, and no worker will look at it."
