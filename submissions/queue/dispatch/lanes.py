"""Picking and rescheduling lanes, many at a time, inside a claim's transaction.

A lane that is due stands in a line: that of the unrouted, or of the provider whose turn it waits
for. One that sleeps is in no line, so no claim reads it.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.dispatch import receiver
from django.utils import timezone

from core import options
from core.db import sql
from core.jobs import tasks
from providers.signals import routes_changed
from submissions.models import Lane
from submissions.queue import parcels
from submissions.queue.parcels import Packed
from submissions.queue.restores import pause

# These bound what one claim reads, however long the lanes are.
MAX_PARCELS_OF_LANE, MAX_PARCELS = 500, 10_000
WOKEN_AT_ONCE = 2000


class DueLane(NamedTuple):
    id: int
    account_id: int
    action: str
    base: str
    owed: int
    line: int
    next_at: datetime
    excused_until: datetime | None
    detail: str
    suspended: bool


class Waiting(NamedTuple):
    parcel_id: int
    size: int
    since: datetime


class Move(NamedTuple):
    """Where a lane goes after a look: into `line` if it has rows due by now, or else to sleep."""

    lane: DueLane
    not_before: datetime
    line: int = Lane.UNROUTED
    excused_until: datetime | None = None
    reason: str = ""
    detail: str = ""


_DUE = (
    f"SELECT {', '.join(DueLane._fields[:-1])},"
    " (SELECT NOT is_active FROM accounts_account a WHERE a.id = account_id) FROM submissions_lane"
    " WHERE line = %s AND {} ORDER BY line, account_id, next_at LIMIT %s " + sql.LOCK_OR_SKIP
)
_FIRST_LINE = "SELECT min(line) FROM submissions_lane WHERE line {}".format
_ASLEEP_TOO_LONG = "SELECT id FROM submissions_lane WHERE line IS NULL AND next_at <= %s"


def lines(now: datetime) -> list[int]:
    """Those that hold any lane, after waking what has fallen due. An idle SQLite takes no lock."""
    if sql.fetch_one(f"{_ASLEEP_TOO_LONG} ORDER BY next_at LIMIT 1", [now]):
        oldest = f"{_ASLEEP_TOO_LONG} ORDER BY next_at LIMIT {WOKEN_AT_ONCE}"
        _set(f"line = {Lane.UNROUTED}", oldest, [now])
    found = sql.fetch_all(
        f"WITH RECURSIVE found(number) AS ({_FIRST_LINE('IS NOT NULL')} UNION ALL"
        f" SELECT ({_FIRST_LINE('> number')}) FROM found WHERE number IS NOT NULL)"
        " SELECT number FROM found WHERE number IS NOT NULL"
    )
    return [line for (line,) in found]


def first_after(line: int, last_account_id: int, passed_over: int) -> DueLane | None:
    """Lock the longest-waiting lane of the next account in the line, going round."""
    for after in dict.fromkeys((last_account_id, 0)):
        found = _lock("account_id > %s", [line, after, 1])
        if found and found[0].account_id == passed_over:
            found = _lock("account_id > %s", [line, passed_over, 1])
        if found:
            return found[0]
    return None


def siblings(lane: DueLane, line: int, limit: int) -> list[DueLane]:
    """Lock the same account's next lanes in a line."""
    return _lock("account_id = %s AND id <> %s", [line, lane.account_id, lane.id, limit])


def count_beside(lane: DueLane, line: int, limit: int) -> int:
    """How many lanes the account has in this line or unrouted, counting no further than needed."""
    (count,) = sql.fetch_one(
        "SELECT count(*) FROM (SELECT 1 FROM submissions_lane"
        " WHERE line IN (%s, %s) AND account_id = %s LIMIT %s) AS due",
        [line, Lane.UNROUTED, lane.account_id, limit],
    )
    return int(count)


def _lock(condition: str, params: list[Any]) -> list[DueLane]:
    return [DueLane(*row) for row in sql.fetch_all(_DUE.format(condition), params)]


def heads(chosen: Sequence[DueLane], now: datetime) -> dict[int, list[Waiting]]:
    """By lane id: the first of its parcels that are due."""
    first = sql.in_subquery(
        "SELECT id FROM submissions_parcel WHERE lane_id = l.id AND due_at <= %s"
        " ORDER BY due_at, first_id LIMIT %s"
    )
    each = min(MAX_PARCELS_OF_LANE, MAX_PARCELS // len(chosen))
    found: dict[int, list[Waiting]] = defaultdict(list)
    for lane_id, parcel_id, size, since in sql.fetch_all(
        "SELECT l.id, p.id, size, since FROM submissions_lane l CROSS JOIN submissions_parcel p"
        f" WHERE l.id {sql.IN_INTEGERS} AND p.id {first} ORDER BY due_at, first_id",
        [sql.integers(lane.id for lane in chosen), now, each],
    ):
        found[lane_id].append(Waiting(parcel_id, size, sql.aware(since)))
    return found


def expires_at(lane: DueLane, waiting: Waiting) -> datetime:
    since = max(waiting.since, sql.aware(lane.excused_until or waiting.since))
    return pause.counted_from(since) + timedelta(seconds=options.current().queue_limit_seconds)


def covering(waiting: list[Waiting], count: int) -> list[int]:
    """The ids of the first parcels that hold `count` rows between them."""
    ids = []
    for parcel in waiting:
        if count <= 0:
            break
        ids.append(parcel.parcel_id)
        count -= parcel.size
    return ids


def take(wanted: Sequence[tuple[DueLane, list[Waiting], int]]) -> list[list[Packed]]:
    """Remove up to so many rows from each lane's head. What others have locked is left."""
    chosen = [covering(waiting, count) for _, waiting, count in wanted]
    ids = sql.integers(parcel_id for each in chosen for parcel_id in each)
    found = parcels.take_by_id(f"id {sql.IN_INTEGERS}", [ids], wait=False)
    results = []
    for (lane, _, count), each in zip(wanted, chosen, strict=True):
        taken = [found[parcel_id] for parcel_id in each if parcel_id in found]
        if (excess := sum(len(parcel.ids) for parcel in taken) - count) > 0:
            last = taken.pop()
            taken.append(last._replace(ids=last.ids[:-excess]))
            parcels.enqueue([last._replace(ids=last.ids[-excess:])], [lane.base])
        results.append(excused(lane, taken))
    return results


def excused(lane: DueLane, leaving: list[Packed]) -> list[Packed]:
    """Parcels take along the time that they spent waiting for a reset, which was no stall."""
    if not lane.excused_until:
        return leaving
    waited_until = min(sql.aware(lane.excused_until), timezone.now())
    return [parcel._replace(since=max(parcel.since, waited_until)) for parcel in leaving]


def reschedule(moves: Sequence[Move], now: datetime) -> None:
    """Look at each lane again when its first parcel is due, or drop it if it has none."""
    first_due = dict(
        sql.fetch_all(
            "SELECT id, (SELECT min(due_at) FROM submissions_parcel WHERE lane_id = l.id)"
            f" FROM submissions_lane l WHERE id {sql.IN_INTEGERS}",
            [sql.integers(move.lane.id for move in moves)],
        )
    )
    if empty := [lane_id for lane_id, due_at in first_due.items() if due_at is None]:
        statement = f"DELETE FROM submissions_lane WHERE id {sql.IN_INTEGERS}"
        sql.write(statement, [sql.integers(empty)])
    if not (kept := [move for move in moves if first_due[move.lane.id]]):
        return
    ids = [move.lane.id for move in kept]
    times = [max(sql.aware(first_due[move.lane.id]), move.not_before) for move in kept]
    table, values = sql.table(
        lane_id=("bigint", ids),
        next_at=("timestamptz", times),
        line=("bigint", [m.line if at <= now else None for m, at in zip(kept, times, strict=True)]),
        excused_until=("timestamptz", list(map(_excuse, kept))),
        reason=("text", [move.reason for move in kept]),
        detail=("text", [move.detail for move in kept]),
    )
    sql.write(
        "UPDATE submissions_lane SET next_at = t.next_at, line = t.line, reason = t.reason,"
        f" excused_until = t.excused_until, detail = t.detail FROM {table} AS t"
        f" WHERE id = t.lane_id AND id {sql.IN_INTEGERS}",
        [*values, sql.integers(ids)],
    )


def _excuse(move: Move) -> datetime | None:
    if move.lane.excused_until and not move.excused_until:
        return min(sql.aware(move.lane.excused_until), move.not_before)
    return move.excused_until


def _set(assignment: str, selection: str, params: list[Any]) -> int:
    unlocked = sql.in_subquery(f"{selection} {sql.LOCK_OR_SKIP}")
    return sql.execute(f"UPDATE submissions_lane SET {assignment} WHERE id {unlocked}", params)


@receiver(routes_changed)
def look_again(account_id: int | None, **_: Any) -> None:
    """A lane that had nowhere to go may have now."""
    now = timezone.now()
    owner, params = ("account_id = %s", [account_id]) if account_id else ("account_id > 0", [])
    held_up = f"SELECT id FROM submissions_lane WHERE {owner} AND reason > ''"
    if _set("next_at = %s", held_up, [now, *params]):
        tasks.wake("deliver")
