"""Rows that are charged and PENDING, but wait for a page check before they can be claimed."""

from collections.abc import Collection, Mapping
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from core import options
from core.db import sql
from core.jobs import tasks
from core.jobs.purging import Purge, Steps
from sites.verdicts import Verdict
from submissions import ending
from submissions.models import Parcel, Status
from submissions.queue import drips, parcels
from submissions.queue.restores import pause

UNCHECKED = "Its page could not be checked in time, so it was not sent. Submit it again."


def reason(verdict: Verdict) -> str:
    return f"Held back by the page check: {verdict.detail}."


def due() -> QuerySet[Parcel]:
    """A paced row is checked on its day, not before."""
    return Parcel.objects.filter(lane=None, delivery=None, due_at__lte=timezone.now())


@transaction.atomic
def decide(batch_id: int, passed: Collection[int], held_back: Mapping[int, str]) -> None:
    """Queue the rows that passed, and refund the others with their reasons.

    A row that is no longer held, because it was cancelled or decided already, is left alone.
    """
    verdicts: dict[int, str] = dict.fromkeys(passed, "") | dict(held_back)
    changes, kept = [], []
    for parcel in parcels.take(f"batch_id = %s AND {parcels.AWAITS_CHECK} ORDER BY id", [batch_id]):
        for why, part in parcels.split(parcel, verdicts.get).items():
            if why:
                changes.append(ending.Change(part, Status.FAILED, why))
            else:
                kept.append(part._replace(awaits_check=why is None))
    ending.apply(changes)
    parcels.put_back(kept)
    tasks.wake("deliver")


@Purge
def expire() -> Steps:
    drips.postpone_all()
    cutoff = timezone.now() - timedelta(seconds=options.current().queue_limit_seconds)
    if pause.counted_from(cutoff) > cutoff:
        return
    overdue = f"{parcels.AWAITS_CHECK} AND since < %s"
    statement = f"SELECT DISTINCT batch_id FROM submissions_parcel WHERE {overdue}"
    for (batch_id,) in sql.fetch_all(statement, [cutoff]):
        with transaction.atomic():
            taken = parcels.take(f"batch_id = %s AND {overdue} ORDER BY id", [batch_id, cutoff])
            ending.apply([ending.Change(parcel, Status.FAILED, UNCHECKED) for parcel in taken])
        yield len(taken)
