"""Reading rows, in ways whose cost does not grow with the table."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from accounts.access.principals import Principal
from accounts.access.visibility import sees
from core.db import sql
from core.errors import NotFound
from core.urls import host_of
from submissions.models import Status
from submissions.reports import host_counts
from submissions.reports.batches import Summary


class Row(NamedTuple):
    id: int
    batch_id: int
    account_id: int
    pool_id: int | None
    url: str
    status: int
    price: int
    submitted_at: datetime
    updated_at: datetime
    reason: str
    promised: int
    told: int
    rebated: bool | None


_SELECT = f"SELECT {', '.join(Row._fields)} FROM submissions_submission"


def one(principal: Principal, row_id: int) -> Row:
    found = _rows(f"{_SELECT} WHERE id = %s", [row_id])
    if not found or not sees(principal, found[0], host_of(found[0].url)):
        raise NotFound("There is no such submission. Finished ones are deleted after a while.")
    return found[0]


def of_batch(batch: Summary, offset: int, limit: int) -> list[Row]:
    return _rows(
        f"{_SELECT} WHERE id BETWEEN %s AND %s ORDER BY id LIMIT %s OFFSET %s",
        [batch.first_id, batch.row_ids[-1], limit, offset],
    )


def newest(
    principal: Principal, status: Status | None, offset: int, limit: int
) -> tuple[list[Row], int]:
    """A page of the account's rows and its customers', and how many there are in all.

    The indexes hold one run of ids for each owner and status; the page is a merge of the runs.
    """
    runs: list[str] = []
    params: list[Any] = []
    total, viewer_id = 0, principal.account_id
    stored = host_counts.seen_by(principal)
    for of_customers, counts in stored.counts.items():
        owner = "pool_id" if of_customers else "account_id"
        for run_status, count in enumerate(counts):
            if count and status in (None, run_status):
                total += count
                runs.append(run_of_ids(owner, stored.where))
                # A filtered run then ends at its last match, instead of reading on.
                wanted = min(count, offset + limit) if stored.where else offset + limit
                params += [viewer_id, viewer_id, run_status, *stored.params, wanted]
    if offset >= total:
        return [], total
    merged = f"{' UNION ALL '.join(runs)} ORDER BY id DESC LIMIT %s OFFSET %s"
    page = f"{_SELECT} WHERE id {sql.in_subquery(merged)} ORDER BY id DESC"
    return _rows(page, [*params, limit, offset]), total


def run_of_ids(owner: str, where: str = "", order: str = "DESC", sparse: bool = False) -> str:
    """Its parameters are the owner's id twice, a status, those of `where`, and a limit.

    `sparse` says that `where` may match so little that the whole run has to be read.
    """
    # A planner that sees the limit, and underrates a table that has grown, sorts the whole run.
    limit = "%s" if sparse else "(SELECT %s)"
    # Spelled as a list, the owner stays in the ordering, which only our index gives.
    # With `=`, the planner may walk the whole primary key instead.
    return (
        "SELECT id FROM (SELECT id FROM submissions_submission"
        f" WHERE {owner} IN (%s, %s) AND {owner} IS NOT NULL AND status = %s{where}"
        f" ORDER BY {owner} {order}, id {order} LIMIT {limit}) AS run"
    )


def by_ids(
    ids: Sequence[int], order: str = "DESC", where: str = "", params: Sequence[Any] = ()
) -> list[Row]:
    statement = f"{_SELECT} WHERE id {sql.IN_INTEGERS}{where} ORDER BY id {order}"
    return _rows(statement, [sql.integers(ids), *params])


def _rows(statement: str, params: Sequence[Any]) -> list[Row]:
    return list(map(Row._make, sql.fetch_all(statement, params)))
