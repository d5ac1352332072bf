"""Promise 1: credits are exact."""

from collections.abc import Iterator

from accounts.models import Account, Charge, LedgerEntry, NamedKey
from core import audit
from core.db import sql


@audit.check
def balances_equal_their_ledgers() -> Iterator[str]:
    for bounds in audit.id_ranges(Account, 100):
        for account_id, balance, total in sql.fetch_all(
            "SELECT id, balance, (SELECT coalesce(sum(amount), 0) FROM accounts_ledgerentry"
            " WHERE account_id = a.id) FROM accounts_account a WHERE id BETWEEN %s AND %s",
            bounds,
        ):
            if balance != total or balance < 0:
                yield f"Account {account_id} holds {balance} hundredths; its ledger, {total}."


@audit.check
def debts_equal_their_entries() -> Iterator[str]:
    for bounds in audit.id_ranges(Account, 100):
        for (account_id,) in sql.fetch_all(
            "SELECT id FROM accounts_account a WHERE id BETWEEN %s AND %s"
            " AND (debt > 0 AND balance > 0 OR debt <> (SELECT coalesce(sum(amount), 0)"
            "  FROM accounts_ledgerentry WHERE account_id = a.id"
            "  AND kind IN ('debt', 'repayment')))",
            bounds,
        ):
            yield f"Account {account_id} has a debt that its ledger or balance does not bear out."


@audit.check
def running_balances_follow_on() -> Iterator[str]:
    for bounds in audit.id_ranges(LedgerEntry, 5000):
        for (entry_id,) in sql.fetch_all(
            "SELECT id FROM accounts_ledgerentry e WHERE id BETWEEN %s AND %s"
            " AND balance_after <> amount + coalesce((SELECT balance_after"
            "  FROM accounts_ledgerentry WHERE account_id = e.account_id AND id < e.id"
            "  ORDER BY account_id DESC, id DESC LIMIT 1), 0)",
            bounds,
        ):
            yield f"Ledger entry {entry_id} does not follow from the one before it."


@audit.check
def charges_equal_their_entries() -> Iterator[str]:
    for bounds in audit.id_ranges(Charge, 5000):
        for (charge_id,) in sql.fetch_all(
            "SELECT c.id FROM accounts_charge c"
            " LEFT JOIN accounts_ledgerentry e ON e.charge_id = c.id"
            " WHERE c.id BETWEEN %s AND %s GROUP BY c.id"
            " HAVING sum(CASE WHEN e.account_id = c.payer_id THEN e.amount ELSE 0 END)"
            "  <> c.refunded - c.amount"
            " OR sum(CASE WHEN e.account_id <> c.payer_id THEN e.amount ELSE 0 END)"
            "  <> CASE WHEN c.pool_id IS NULL THEN 0 ELSE c.refunded - c.amount END",
            bounds,
        ):
            yield f"Charge {charge_id} disagrees with its ledger entries."


@audit.check
def keys_count_their_charges() -> Iterator[str]:
    for bounds in audit.id_ranges(NamedKey, 20):
        for (key_id,) in sql.fetch_all(
            "SELECT id FROM accounts_namedkey k WHERE id BETWEEN %s AND %s"
            " AND (SELECT coalesce(sum(amount), 0) FROM accounts_keyspending WHERE key_id = k.id)"
            " <> (SELECT coalesce(sum(amount - refunded), 0) FROM accounts_charge"
            "  WHERE key_id = k.id)",
            bounds,
        ):
            yield f"The spending of named key {key_id} disagrees with its charges."
