"""A drip is a batch that goes out in daily shares. This reads its schedule, and plans it anew.

Whatever the plan, URLs that went in the last 24 hours count toward today's share.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import ceil

from django.db.models import Q, QuerySet, Sum

from submissions.models import Batch, Parcel, Status
from submissions.ordering.orders import MAX_DAYS, Pace
from submissions.queue.parcels import Packed

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Schedule:
    """The shares that are still to come."""

    next_at: datetime
    next_size: int
    last_at: datetime
    shares: int


def schedule(batches: QuerySet[Batch], now: datetime) -> Schedule | None:
    """None while the account is suspended, since nobody knows when it will go on."""
    drips = batches.filter(paced=True, queued__gt=0, account__is_active=True)
    to_come = Parcel.objects.filter(batch__in=drips, delivery=None, since__gt=now)
    shares = dict(to_come.values_list("since").annotate(Sum("size")))
    return Schedule(min(shares), shares[min(shares)], max(shares), len(shares)) if shares else None


def schedule_of(batch: Batch, now: datetime) -> Schedule | None:
    return schedule(Batch.objects.filter(pk=batch.pk), now) if batch.paced else None


def replan(
    batch: Batch, waiting: list[Packed], pace: Pace, now: datetime
) -> tuple[dict[int, datetime], float]:
    """When each waiting row is to go, and the batch's new daily rate."""
    ids = sorted(row_id for parcel in waiting for row_id in parcel.ids)
    starts_later = pace.start_at and pace.start_at > now
    sent = 0 if starts_later else _sent_lately(batch, len(ids), now)
    # The drip's day turns at the hour when its shares go.
    today = now - (now - max(parcel.since for parcel in waiting)) % DAY
    if pace.start_at and not (pace.per_day or pace.days):
        done_for_today = sent and min(parcel.since for parcel in waiting) > now
        start_at = today + DAY if done_for_today else pace.start_at
        return _moved(waiting, start_at, now), batch.daily_rate
    if pace.per_day:
        sent = min(sent, pace.per_day)
    else:
        sent = min(sent, ceil(len(ids) / (pace.days - 1))) if pace.days > 1 else 0
    pace = pace.fitted(sent + len(ids), now)
    if sent:
        pace = replace(pace, start_at=today, before=sent)
    due = {row_id: pace.due_at(position, now) for position, row_id in enumerate(ids)}
    return due, pace.daily_rate


def _moved(waiting: list[Packed], start_at: datetime, now: datetime) -> dict[int, datetime]:
    """A new start alone moves the shares as they are, instead of sending them all that day."""
    first = min(parcel.since for parcel in waiting)
    day_of = {row: round((parcel.since - first) / DAY) for parcel in waiting for row in parcel.ids}
    daily = Pace(1, start_at).fitted(max(day_of.values()) + 1, now)
    return {row_id: daily.due_at(day, now) for row_id, day in day_of.items()}


def former_pace(batch: Batch, count: int) -> Pace | None:
    """The pace at which so many URLs go as fast as the batch did."""
    if not batch.daily_rate:
        return None
    if batch.daily_rate >= 1:
        return Pace(ceil(batch.daily_rate))
    return Pace(days=min(MAX_DAYS, round(count / batch.daily_rate)))


def carried_on(batch: Batch, count: int, chosen: Pace | None, now: datetime) -> Pace | None:
    """For a resubmission: the batch's own pace, unless another is chosen."""
    pace = chosen
    if not (chosen and (chosen.per_day or chosen.days)) and (former := former_pace(batch, count)):
        pace = replace(former, start_at=chosen.start_at if chosen else None)
    if pace and pace.per_day and not (pace.start_at and pace.start_at > now):
        sent = _sent_lately(batch, batch.queued, now, ended=(Status.SUCCESS,))
        return replace(pace, before=min(sent, pace.per_day))
    return pace


def _sent_lately(
    batch: Batch,
    waiting: int,
    now: datetime,
    ended: tuple[Status, ...] = (Status.SUCCESS, Status.FAILED),
) -> int:
    """A row that is being handed over is still PENDING, though it no longer waits."""
    lately = Q(status__in=[Status.PROCESSING, *ended], updated_at__gt=now - DAY)
    return max(0, batch.rows.filter(lately | Q(status=Status.PENDING)).count() - waiting)
