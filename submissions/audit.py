"""Promise 2, that every accepted URL can end, and the counters against the rows."""

from collections import defaultdict
from collections.abc import Iterator

import orjson

from accounts.models import Account, Charge
from core import audit
from core.db import sql
from submissions.models import Batch, Parcel, Usage
from submissions.reports import batches
from submissions.reports.batches import Summary

_ROWS_OF_BATCH = "s.id BETWEEN b.first_id AND b.first_id + b.total - 1"


def _count(condition: str) -> str:
    return f"count(CASE WHEN {condition} THEN 1 END)"


@audit.check
def batch_counters_equal_rows() -> Iterator[str]:
    for bounds in audit.id_ranges(Batch, 20):
        for (batch_id,) in sql.fetch_all(
            "SELECT id FROM submissions_batch b WHERE id BETWEEN %s AND %s AND (SELECT"
            f" {_count('s.status = 0')} <> b.queued OR {_count('s.status = 1')} <> b.processing"
            f" OR {_count('s.status > 2')} + b.purged_failed <> b.failed"
            " OR count(*) + b.purged <> b.total"
            f" OR {_count('s.batch_id <> b.id OR s.account_id <> b.account_id')} > 0"
            f" OR {_count('s.price > b.unit_price')} > 0"
            " OR coalesce(sum(b.unit_price - s.price), 0) > b.discount"
            " OR b.purged = 0 AND (sum(b.unit_price - s.price) <> b.discount OR b.failed_discount"
            "  <> sum(CASE WHEN s.status > 2 THEN b.unit_price - s.price ELSE 0 END))"
            f""" OR {_count("s.status > 2 AND s.reason = ''")} > 0"""
            f" FROM submissions_submission s WHERE {_ROWS_OF_BATCH})",
            bounds,
        ):
            yield f"Batch {batch_id} disagrees with its rows, or one failed without a reason."


@audit.check
def batch_statuses_follow_counters() -> Iterator[str]:
    statement = f"SELECT {batches.COLUMNS} FROM submissions_batch WHERE id BETWEEN %s AND %s"
    for bounds in audit.id_ranges(Batch, 2000):
        for batch in map(Summary._make, sql.fetch_all(statement, bounds)):
            ended = not (batch.queued or batch.processing)
            if batch.status != batches.status_of(batch) or ended != bool(batch.completed_at):
                yield f"Batch {batch.id} has a status that its counters do not bear out."


@audit.check
def refunds_equal_failures() -> Iterator[str]:
    cost = "coalesce(sum(c.unit_price * b.total - b.discount), 0)"
    refunded = "coalesce(sum(c.unit_price * b.failed - b.failed_discount + b.rebated), 0)"
    for bounds in audit.id_ranges(Charge, 2000):
        for (charge_id,) in sql.fetch_all(
            "SELECT c.id FROM accounts_charge c LEFT JOIN submissions_batch b ON b.charge_id = c.id"
            " WHERE c.id BETWEEN %s AND %s GROUP BY c.id"
            " HAVING (count(b.id) > 0 OR c.purpose = 'batch') AND ("
            f" c.refunded - c.released <> {refunded} OR c.amount - c.released < {cost}"
            f" OR NOT c.is_open AND c.amount - c.released <> {cost})",
            bounds,
        ):
            yield f"Charge {charge_id} or its refunds disagree with its batches."


@audit.check
def unfinished_rows_are_queued_once() -> Iterator[str]:
    for bounds in audit.id_ranges(Batch, 20):
        queued: dict[int, list[tuple[int, int]]] = defaultdict(list)
        stored: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for batch_id, status, row_id, row_ids in sql.fetch_all(
            "SELECT b.id, s.status, s.id, NULL FROM submissions_batch b"
            f" JOIN submissions_submission s ON {_ROWS_OF_BATCH} AND s.status + 0 < 2"
            " WHERE b.id BETWEEN %s AND %s AND b.completed_at IS NULL"
            " UNION ALL SELECT batch_id, status, NULL, row_ids FROM submissions_parcel"
            " WHERE batch_id BETWEEN %s AND %s",
            [*bounds, *bounds],
        ):
            if row_ids is None:
                stored[batch_id].append((row_id, status))
            else:
                queued[batch_id] += [(row, status) for row in orjson.loads(row_ids)]
        for batch_id in stored.keys() | queued.keys():
            if sorted(stored[batch_id]) != sorted(queued[batch_id]):
                yield f"Batch {batch_id} has unfinished rows that are not queued exactly once."


@audit.check
def parcels_can_be_reached() -> Iterator[str]:
    for bounds in audit.id_ranges(Parcel, 5000):
        for (batch_id,) in sql.fetch_all(
            "SELECT DISTINCT batch_id FROM submissions_parcel p WHERE id BETWEEN %s AND %s AND ("
            " lane_id IS NOT NULL"
            " AND (SELECT id FROM submissions_lane WHERE id = p.lane_id) IS NULL"
            " OR delivery_id IS NOT NULL"
            " AND (SELECT due_at FROM submissions_delivery WHERE id = p.delivery_id) IS NULL)",
            bounds,
        ):
            yield f"Batch {batch_id} has rows in a lane or a delivery that no worker will visit."


@audit.check
def totals_equal_batches() -> Iterator[str]:
    """Status counts and usage are compared with the batches, which are compared with the rows."""
    sums = (
        "coalesce(sum({}), 0), coalesce(sum({}), 0), coalesce(sum({}), 0), coalesce(sum({}), 0)"
    ).format
    kept = sums(
        "queued", "processing", "successful - purged + purged_failed", "failed - purged_failed"
    )
    counted = sums("pending", "processing", "success", "failed + cancelled")
    spent = "unit_price * (total - failed) - discount + failed_discount - rebated"
    ever = sums("total", "successful", "failed", spent)
    used = sums("submitted", "successful", "failed", "spent")
    usage_differs = " OR ".join(
        f"EXISTS (SELECT {ever} FROM submissions_batch WHERE {owner} = a.id EXCEPT"
        f" SELECT {used} FROM submissions_usage WHERE account_id = a.id AND host {hosts})"
        for owner, hosts in (
            ("account_id", f"NOT IN {Usage.TOTALS} AND NOT of_customers"),
            ("pool_id", f"NOT IN {Usage.TOTALS} AND of_customers"),
            ("account_id", f"= '{Usage.OWN_TOTAL}'"),
            ("pool_id", f"= '{Usage.CUSTOMERS_TOTAL}'"),
        )
    )
    for bounds in audit.id_ranges(Account, 100):
        for (account_id,) in sql.fetch_all(
            "SELECT id FROM accounts_account a WHERE id BETWEEN %s AND %s AND ("
            f" EXISTS (SELECT {kept} FROM submissions_batch WHERE account_id = a.id EXCEPT"
            f"  SELECT {counted} FROM submissions_tally"
            "  WHERE account_id = a.id AND NOT of_customers)"
            f" OR EXISTS (SELECT {kept} FROM submissions_batch WHERE pool_id = a.id EXCEPT"
            f"  SELECT {counted} FROM submissions_tally WHERE account_id = a.id AND of_customers)"
            f" OR {usage_differs})",
            bounds,
        ):
            yield f"Account {account_id} has totals or usage that disagree with its batches."
