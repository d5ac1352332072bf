"""The queue's storage. Rows move through it in parcels, so a claim rewrites no row.

A stored parcel never changes: it is taken, and others are stored in its place.
Lanes come last in the lock order: whoever holds one waits for no parcel, batch or account.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import orjson
from django.utils import timezone

from core.db import sql
from providers import engines
from submissions.models import Lane, Status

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
    promised: int = 0
    told: int = 0
    reason: str = ""
    awaits_check: bool = False

    @property
    def owed(self) -> int:
        return engines.less(self.promised, self.told)


AWAITS_CHECK = "lane_id IS NULL AND delivery_id IS NULL"
COLUMNS = (
    "account_id, batch_id, action, origin, row_ids, due_at, since, status, attempts, promised,"
    # SQLite 3.40 gets IS NULL wrong in a RETURNING clause.
    " told, reason, coalesce(lane_id, delivery_id, 0) = 0"
)


def unpack(row: Sequence[Any]) -> Packed:
    account_id, batch_id, action, origin, ids, due_at, since, *rest = row
    times = sql.aware(due_at), sql.aware(since)
    return Packed(account_id, batch_id, action, origin, orjson.loads(ids), *times, *rest)


def enqueue(parcels: Sequence[Packed], bases: Sequence[str] | None = None) -> None:
    """Put parcels of one account and action in the lanes of their origins, or of these bases."""
    if not parcels:
        return
    bases = bases or [parcel.origin for parcel in parcels]
    first_due: dict[tuple[str, int], datetime] = {}
    for base, parcel in zip(bases, parcels, strict=True):
        key = base, parcel.owed
        first_due[key] = min(first_due.get(key, parcel.due_at), parcel.due_at)
    keys = sorted(first_due)
    lanes, values = sql.table(
        base=("text", [base for base, _ in keys]),
        owed=("bigint", [owed for _, owed in keys]),
        due_at=("timestamptz", [first_due[key] for key in keys]),
    )
    # This locks a lane even where it changes nothing, so no claim can delete it as empty.
    sql.write(
        "INSERT INTO submissions_lane AS lane (account_id, action, base, owed, next_at, line)"
        f" SELECT %s, %s, base, owed, due_at, CASE WHEN due_at <= %s THEN {Lane.UNROUTED} END"
        f" FROM {lanes} AS t WHERE true ON CONFLICT (base, account_id, action, owed)"
        " DO UPDATE SET next_at = excluded.next_at, line = coalesce(lane.line, excluded.line)"
        " WHERE excluded.next_at < lane.next_at",
        [parcels[0].account_id, parcels[0].action, timezone.now(), *values],
    )
    _insert(parcels, bases, [None] * len(parcels))


def attach(parcels: Sequence[Packed], delivery_id: int | None) -> None:
    """Store parcels outside any lane: with a delivery, or held for a page check."""
    attach_each({delivery_id: parcels})


def attach_each(by_delivery: Mapping[Any, Sequence[Packed]]) -> None:
    """As `attach`, for deliveries of one account and action."""
    if parcels := [parcel for each in by_delivery.values() for parcel in each]:
        ids = [delivery_id for delivery_id, each in by_delivery.items() for _ in each]
        _insert(parcels, [""] * len(parcels), ids)


def put_back(parcels: Sequence[Packed]) -> None:
    """Return waiting parcels of one account to the queue, or to the page-check hold."""
    for action in sorted({parcel.action for parcel in parcels}):
        alike = [parcel for parcel in parcels if parcel.action == action]
        attach([parcel for parcel in alike if parcel.awaits_check], None)
        enqueue([parcel for parcel in alike if not parcel.awaits_check])


def _insert(
    parcels: Sequence[Packed], bases: Sequence[str], delivery_ids: Sequence[int | None]
) -> None:
    table, values = sql.table(
        base=("text", bases),
        owed=("bigint", [parcel.owed for parcel in parcels]),
        delivery_id=("bigint", delivery_ids),
        promised=("bigint", [parcel.promised for parcel in parcels]),
        told=("bigint", [parcel.told for parcel in parcels]),
        reason=("text", [parcel.reason for parcel in parcels]),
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
    listed = (
        "delivery_id, batch_id, origin, row_ids, first_id, size, status, attempts, due_at, since,"
        " promised, told, reason"
    )
    sql.write(
        f"INSERT INTO submissions_parcel (account_id, action, lane_id, {listed})"
        " SELECT %s, %s, (SELECT id FROM submissions_lane"
        f"  WHERE base = t.base AND account_id = %s AND action = %s AND owed = t.owed), {listed}"
        f" FROM {table} AS t",
        [*owner, *owner, *values],
    )


def take(condition: str, params: Sequence[Any], *, wait: bool = True) -> list[Packed]:
    """Remove the matching parcels. The caller must end or store their rows in this transaction."""
    taken = take_by_id(condition, params, wait=wait).values()
    return sorted(taken, key=lambda parcel: (parcel.due_at, parcel.ids[0]))


def take_by_id(condition: str, params: Sequence[Any], *, wait: bool = True) -> dict[int, Packed]:
    rows = sql.fetch_all(
        f"SELECT id FROM submissions_parcel WHERE {condition}"
        f" {sql.LOCK if wait else sql.LOCK_OR_SKIP}",
        params,
    )
    if not rows:
        return {}
    removed = sql.fetch_all(
        f"DELETE FROM submissions_parcel WHERE id {sql.IN_INTEGERS} RETURNING id, {COLUMNS}",
        [sql.integers(row[0] for row in rows)],
    )
    return {row[0]: unpack(row[1:]) for row in removed}


def read(condition: str, params: Sequence[Any]) -> list[Packed]:
    statement = f"SELECT {COLUMNS} FROM submissions_parcel WHERE {condition}"
    return list(map(unpack, sql.fetch_all(statement, params)))


def of_deliveries(ids: Sequence[int], *, take: bool = False) -> dict[int, list[Packed]]:
    """By delivery. To `take` them, hold the deliveries' locks."""
    source = f"FROM submissions_parcel WHERE delivery_id {sql.IN_INTEGERS}"
    source += " AND delivery_id IS NOT NULL"  # Or SQLite would not use the partial index.
    shown = f"delivery_id, {COLUMNS}"
    statement = f"DELETE {source} RETURNING {shown}" if take else f"SELECT {shown} {source}"
    found: dict[int, list[Packed]] = {delivery_id: [] for delivery_id in ids}
    for row in sql.fetch_all(statement, [sql.integers(ids)]):
        found[row[0]].append(unpack(row[1:]))
    return found


def urls_by_delivery(carried: Mapping[int, list[Packed]]) -> dict[int, dict[int, str]]:
    urls = urls_of(parcel for each in carried.values() for parcel in each)
    return {
        delivery_id: {row: urls[row] for row in sorted(n for parcel in each for n in parcel.ids)}
        for delivery_id, each in carried.items()
    }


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


def part(parcels: Iterable[Packed], row_ids: Container[int]) -> tuple[list[Packed], list[Packed]]:
    """These rows of the parcels, and the others."""
    sides: dict[bool, list[Packed]] = {True: [], False: []}
    for parcel in parcels:
        for is_chosen, piece in split(parcel, row_ids.__contains__).items():
            sides[is_chosen].append(piece)
    return sides[True], sides[False]
