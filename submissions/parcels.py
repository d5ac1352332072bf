"""The queue's storage. Rows move through it in parcels, so a claim rewrites no row.

A stored parcel never changes: it is taken, and others are stored in its place.
Lanes come last in the lock order: whoever holds one waits for no parcel, batch or account.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import orjson

from core import sql
from submissions.models import Status

Key = TypeVar("Key", bound=Hashable)


class Packed(NamedTuple):
    """A `Parcel`'s contents, in memory."""

    account_id: int
    batch_id: int
    action: str
    origin: str
    ids: list[int]
    due_at: datetime
    since: datetime
    status: int = Status.PENDING.value
    attempts: int = 0
    gated: bool = False


GATED = "lane_id IS NULL AND delivery_id IS NULL"
COLUMNS = f"account_id, batch_id, action, origin, row_ids, due_at, since, status, attempts, {GATED}"


def unpack(row: Sequence[Any]) -> Packed:
    account_id, batch_id, action, origin, ids, due_at, since, *rest = row
    times = sql.aware(due_at), sql.aware(since)
    return Packed(account_id, batch_id, action, origin, orjson.loads(ids), *times, *rest)


def enqueue(parcels: Sequence[Packed], bases: Sequence[str] | None = None) -> None:
    """Put parcels of one account and action in the lanes of their origins, or of these bases."""
    if not parcels:
        return
    bases = bases or [parcel.origin for parcel in parcels]
    first_due: dict[str, datetime] = {}
    for base, parcel in sorted(zip(bases, parcels, strict=True), key=lambda p: (p[0], p[1].due_at)):
        first_due.setdefault(base, parcel.due_at)
    lanes, values = sql.table(
        base=("text", list(first_due)), due_at=("timestamptz", list(first_due.values()))
    )
    owner = [parcels[0].account_id, parcels[0].action]
    # This locks a lane even where it changes nothing, so no claim can delete it as empty.
    sql.write(
        "INSERT INTO submissions_lane AS lane (account_id, action, base, next_at)"
        f" SELECT %s, %s, base, due_at FROM {lanes} AS t WHERE true"
        " ON CONFLICT (base, account_id, action)"
        " DO UPDATE SET next_at = excluded.next_at WHERE excluded.next_at < lane.next_at",
        [*owner, *values],
    )
    _insert(parcels, bases, None)


def attach(parcels: Sequence[Packed], delivery_id: int | None) -> None:
    """Store parcels outside any lane: with a delivery, or gated."""
    if parcels:
        _insert(parcels, [""] * len(parcels), delivery_id)


def put_back(parcels: Sequence[Packed]) -> None:
    """Return waiting parcels of one account to the queue, or to the gate."""
    for action in sorted({parcel.action for parcel in parcels}):
        alike = [parcel for parcel in parcels if parcel.action == action]
        attach([parcel for parcel in alike if parcel.gated], None)
        enqueue([parcel for parcel in alike if not parcel.gated])


def _insert(parcels: Sequence[Packed], bases: Sequence[str], delivery_id: int | None) -> None:
    table, values = sql.table(
        base=("text", bases),
        batch_id=("bigint", [parcel.batch_id for parcel in parcels]),
        origin=("text", [parcel.origin for parcel in parcels]),
        row_ids=("text", [orjson.dumps(parcel.ids).decode() for parcel in parcels]),
        first_id=("bigint", [parcel.ids[0] for parcel in parcels]),
        size=("bigint", [len(parcel.ids) for parcel in parcels]),
        status=("bigint", [parcel.status for parcel in parcels]),
        attempts=("bigint", [parcel.attempts for parcel in parcels]),
        due_at=("timestamptz", [parcel.due_at for parcel in parcels]),
        since=("timestamptz", [parcel.since for parcel in parcels]),
    )
    owner = [parcels[0].account_id, parcels[0].action]
    listed = "batch_id, origin, row_ids, first_id, size, status, attempts, due_at, since"
    sql.write(
        f"INSERT INTO submissions_parcel (account_id, action, lane_id, delivery_id, {listed})"
        " SELECT %s, %s, (SELECT id FROM submissions_lane"
        f"  WHERE base = t.base AND account_id = %s AND action = %s), %s, {listed}"
        f" FROM {table} AS t",
        [*owner, *owner, delivery_id, *values],
    )


def take(condition: str, params: Sequence[Any], *, wait: bool = True) -> list[Packed]:
    """Remove the matching parcels. The caller must end or store their rows in this transaction."""
    rows = sql.fetch_all(
        f"SELECT id FROM submissions_parcel WHERE {condition}"
        f" {sql.LOCK if wait else sql.LOCK_OR_SKIP}",
        params,
    )
    if not rows:
        return []
    removed = sql.fetch_all(
        f"DELETE FROM submissions_parcel WHERE id {sql.IN_INTEGERS} RETURNING {COLUMNS}",
        [sql.integers(row[0] for row in rows)],
    )
    return sorted(map(unpack, removed), key=lambda parcel: (parcel.due_at, parcel.ids[0]))


def read(condition: str, params: Sequence[Any]) -> list[Packed]:
    statement = f"SELECT {COLUMNS} FROM submissions_parcel WHERE {condition}"
    return list(map(unpack, sql.fetch_all(statement, params)))


def urls_of(parcels: Iterable[Packed]) -> dict[int, str]:
    """By row id, in the order of submission."""
    ids = sql.integers(row_id for parcel in parcels for row_id in parcel.ids)
    statement = f"SELECT id, url FROM submissions_submission WHERE id {sql.IN_INTEGERS} ORDER BY id"
    return dict(sql.fetch_all(statement, [ids]))


def split(parcel: Packed, key: Callable[[int], Key]) -> dict[Key, Packed]:
    """The parcel's rows, grouped by a function of their ids."""
    groups: dict[Key, list[int]] = defaultdict(list)
    for row_id in parcel.ids:
        groups[key(row_id)].append(row_id)
    return {value: parcel._replace(ids=ids) for value, ids in groups.items()}
