"""Picking and rescheduling lanes, inside a claim's transaction."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.dispatch import receiver
from django.utils import timezone

from core import options, sql, tasks
from providers.signals import routes_changed
from submissions import parcels
from submissions.parcels import Packed

# Bounds what one claim reads, however long the lane is.
MAX_PARCELS = 500


class DueLane(NamedTuple):
    id: int
    account_id: int
    action: str
    base: str
    excused_until: datetime | None
    busy_provider_id: int | None
    suspended: bool


class Waiting(NamedTuple):
    parcel_id: int
    size: int
    since: datetime


_DUE = (
    f"SELECT {', '.join(DueLane._fields[:-1])},"
    " (SELECT NOT is_active FROM accounts_account a WHERE a.id = account_id) FROM submissions_lane"
    " WHERE {} AND next_at <= %s ORDER BY account_id, next_at LIMIT %s " + sql.LOCK_OR_SKIP
)
_last_account_id = 0
# The providers and accounts of lanes that found every call in flight, in the order that they did.
_line: dict[tuple[int, int], bool] = {}


def any_due(now: datetime) -> bool:
    return bool(sql.fetch_one("SELECT 1 FROM submissions_lane WHERE next_at <= %s LIMIT 1", [now]))


def next_in_turn(now: datetime, busy: Collection[int], passed_over: int = 0) -> DueLane | None:
    """Lock a lane of the first account in line, or of the one after that looked at last."""
    global _last_account_id
    for provider_id, account_id in list(_line):
        if provider_id not in busy and account_id != passed_over:
            waits = "account_id = %s AND busy_provider_id = %s"
            if found := _lock(waits, [account_id, provider_id, now, 1]):
                return found[0]
            _line.pop((provider_id, account_id), None)
    free = f"NOT coalesce(busy_provider_id, 0) {sql.IN_INTEGERS}"
    condition = f"account_id > %s AND account_id <> %s AND {free}"
    for after in dict.fromkeys((_last_account_id, 0)):
        if found := _lock(condition, [after, passed_over, sql.integers(busy), now, 1]):
            _last_account_id = found[0].account_id
            return found[0]
    return None


def join_line(provider_id: int, account_id: int) -> None:
    _line[provider_id, account_id] = True


def leave_line(lane: DueLane) -> None:
    """Unmarked, the lane is looked at even while its provider is full, and can join again."""
    if lane.busy_provider_id and _line.pop((lane.busy_provider_id, lane.account_id), False):
        mark_busy(lane, None)


def siblings(lane: DueLane, now: datetime, limit: int) -> list[DueLane]:
    condition = "account_id = %s AND action = %s AND id <> %s"
    return _lock(condition, [lane.account_id, lane.action, lane.id, now, limit])


def _lock(condition: str, params: list[Any]) -> list[DueLane]:
    return [DueLane(*row) for row in sql.fetch_all(_DUE.format(condition), params)]


def head(lane: DueLane, now: datetime) -> list[Waiting]:
    rows = sql.fetch_all(
        "SELECT id, size, since FROM submissions_parcel WHERE lane_id = %s AND due_at <= %s"
        " ORDER BY due_at, first_id LIMIT %s",
        [lane.id, now, MAX_PARCELS],
    )
    return [Waiting(parcel_id, size, sql.aware(since)) for parcel_id, size, since in rows]


def expires_at(lane: DueLane, waiting: Waiting) -> datetime:
    since = max(waiting.since, sql.aware(lane.excused_until or waiting.since))
    return since + timedelta(seconds=options.current().queue_limit_seconds)


def covering(waiting: list[Waiting], count: int) -> list[int]:
    """The ids of the first parcels that hold `count` rows between them."""
    ids = []
    for parcel in waiting:
        if count <= 0:
            break
        ids.append(parcel.parcel_id)
        count -= parcel.size
    return ids


def take(lane: DueLane, waiting: list[Waiting], count: int) -> list[Packed]:
    """Remove up to `count` rows from the lane's head."""
    chosen = sql.integers(covering(waiting, count))
    taken = parcels.take(f"id {sql.IN_INTEGERS}", [chosen], wait=False)
    if (excess := sum(len(parcel.ids) for parcel in taken) - count) > 0:
        last = taken.pop()
        taken.append(last._replace(ids=last.ids[:-excess]))
        parcels.enqueue([last._replace(ids=last.ids[-excess:])], [lane.base])
    return excused(lane, taken)


def excused(lane: DueLane, leaving: list[Packed]) -> list[Packed]:
    """Parcels take along the time that they spent waiting for a reset, which was no stall."""
    if not lane.excused_until:
        return leaving
    waited_until = min(sql.aware(lane.excused_until), timezone.now())
    return [parcel._replace(since=max(parcel.since, waited_until)) for parcel in leaving]


def reschedule(
    lane: DueLane, not_before: datetime, *, excused_until: datetime | None = None
) -> None:
    """Look again when its first parcel is due, or drop the lane if it has none."""
    (first_due,) = sql.fetch_one(
        "SELECT min(due_at) FROM submissions_parcel WHERE lane_id = %s", [lane.id]
    )
    if first_due is None:
        sql.write("DELETE FROM submissions_lane WHERE id = %s", [lane.id])
        return
    if lane.excused_until and not excused_until:
        excused_until = min(sql.aware(lane.excused_until), not_before)
    sql.write(
        "UPDATE submissions_lane SET next_at = %s, excused_until = %s WHERE id = %s",
        [max(sql.aware(first_due), not_before), excused_until, lane.id],
    )


def mark_busy(lane: DueLane, provider_id: int | None) -> None:
    sql.write(
        "UPDATE submissions_lane SET busy_provider_id = %s WHERE id = %s", [provider_id, lane.id]
    )


@receiver(routes_changed)
def look_again(account_id: int | None, **_: Any) -> None:
    """A lane may be waiting for a reset that it no longer needs."""
    now = timezone.now()
    owner, params = ("account_id = %s AND", [account_id]) if account_id else ("", [])
    if sql.execute(
        "UPDATE submissions_lane SET next_at = %s WHERE id IN"
        f" (SELECT id FROM submissions_lane WHERE {owner} next_at > %s {sql.LOCK_OR_SKIP})",
        [now, *params, now],
    ):
        tasks.wake("deliver")
