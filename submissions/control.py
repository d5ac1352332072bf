"""What can be done to a batch once it has been accepted."""

from dataclasses import replace
from datetime import UTC
from typing import Any

import orjson
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts import activity
from accounts.models import Account
from core import options
from core.errors import Refusal
from core.jobs import tasks
from providers.adapter import Action
from submissions import ending, intake, interventions
from submissions.models import REFUNDED, UNFINISHED, Batch, Resubmission, Status, Submission
from submissions.ordering.orders import NoValidUrls, Order, Pace, Receipt
from submissions.queue import pacing, parcels
from submissions.reports import index_share


class NothingToResubmit(Refusal):
    code = "NOTHING_TO_RESUBMIT"


@transaction.atomic
def change(batch: Batch, actor: Account, name: str | None = None, pace: Pace | None = None) -> None:
    if pace:
        begun_at = timezone.now()
        _change_pace(batch, pace)
        deed = f"changed its batch's pace to {_in_words(pace)}"
        interventions.record([batch.pk], actor, deed, begun_at)
    if name is not None:
        Batch.objects.filter(pk=batch.pk).update(name=name)
    _record(batch, "Changed the pace of" if pace else "Changed", actor)


@transaction.atomic
def cancel(batch: Batch, actor: Account) -> ending.Ended:
    begun_at = timezone.now()
    if (ended := ending.cancel(batch)).rows:
        interventions.record([batch.pk], actor, "cancelled what waited in its batch", begun_at)
        _record(batch, "Cancelled", actor)
    return ended


def _record(batch: Batch, deed: str, actor: Account) -> None:
    if actor.pk != batch.account_id:
        activity.record(batch.account, f"{deed} batch {batch.pk}", actor)


def _in_words(pace: Pace) -> str:
    parts = [
        f"{pace.per_day:,} a day" if pace.per_day else "",
        f"an even spread over {pace.days:,} days" if pace.days else "",
        f"a start at {pace.start_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if pace.start_at else "",
    ]
    return " and ".join(filter(None, parts)) or "all at once"


def _change_pace(batch: Batch, pace: Pace) -> None:
    """Plan the rows that still wait anew, from now."""
    taken = ending.take_waiting(batch.account_id, [batch.pk])
    if not taken:
        raise Refusal("None of this batch's URLs is still waiting.")
    due, daily_rate = pacing.replan(batch, taken, pace, timezone.now())
    Batch.objects.filter(pk=batch.pk).update(paced=True, daily_rate=daily_rate)
    parcels.put_back(
        [
            # A row that waits to be tried again keeps its back-off.
            part._replace(due_at=max(at, part.due_at) if part.attempts else at, since=at)
            for parcel in taken
            for at, part in parcels.split(parcel, due.__getitem__).items()
        ]
    )
    tasks.wake("deliver")


def failures(
    batch: Batch, include_cancelled: bool = False, not_indexed: bool = False
) -> QuerySet[Submission]:
    """The rows that can still be resubmitted: the failed, or else those found not indexed."""
    used = [
        row_id
        for row_ids in batch.resubmissions.values_list("row_ids", flat=True)
        for row_id in orjson.loads(row_ids)
    ]
    if not_indexed:
        later = _namesakes(batch, Status.SUCCESS).filter(pk__gt=OuterRef("pk"))
        out = batch.rows.filter(~Exists(later), pk__in=index_share.of(batch).not_indexed_ids)
        return out.exclude(pk__in=used).order_by("pk")
    statuses = REFUNDED if include_cancelled else [Status.FAILED]
    succeeded_since = _namesakes(batch, Status.SUCCESS).filter(
        Q(pk__gt=OuterRef("pk")) | Q(updated_at__gt=OuterRef("submitted_at"))
    )
    rows = batch.rows.filter(~Exists(succeeded_since), status__in=statuses)
    return rows.exclude(pk__in=used).order_by("pk")


def can_resubmit(batch: Batch) -> bool:
    if batch.failed == batch.purged_failed:
        return False
    under_way = _namesakes(batch, *UNFINISHED)
    return failures(batch, include_cancelled=True).filter(~Exists(under_way)).exists()


def _namesakes(batch: Batch, *statuses: int) -> QuerySet[Submission]:
    """For a subquery: the account's rows with the outer row's URL and action."""
    same_url = Submission.objects.filter(url_hash=OuterRef("url_hash"), url=OuterRef("url"))
    # The sums keep the planner on the hash's index. Without statistics it would take the one that
    # has the status, and compare every successful row with every row of the batch.
    rows = same_url.alias(owner=F("account_id") + 0, state=F("status") + 0)
    return rows.filter(owner=batch.account_id, state__in=statuses)


def resubmission(
    batch: Batch, include_cancelled: bool = False, **choices: Any
) -> tuple[Order, dict[str, int]]:
    """The order that sends the batch's failures again, and their row ids by URL."""
    limit = options.current().maximum_batch_size
    not_indexed = choices.pop("not_indexed", False)
    rows = dict(failures(batch, include_cancelled, not_indexed).values_list("url", "pk")[:limit])
    if not rows:
        raise NothingToResubmit(
            f"This batch has no {'unindexed URLs' if not_indexed else 'failures'} that were not"
            " resubmitted, sent since or purged.",
            resubmitted_as=list(batch.resubmissions.values_list("batch_id", flat=True)),
        )
    order = Order(
        list(rows),
        action=Action(batch.action),
        name=batch.name,
        pace=pacing.carried_on(batch, len(rows), choices.pop("pace", None), timezone.now()),
        engines=batch.engines,
        check_pages=batch.check_pages,
        skip_under_way=True,
        pass_duplicate_window=True,
    )
    return replace(order, **choices), rows


@transaction.atomic
def resubmit(
    batch: Batch, include_cancelled: bool = False, key_id: int | None = None, **choices: Any
) -> Receipt:
    """Charge for the failures again, as a new batch. `choices` are fields of its `Order`."""
    Batch.objects.select_for_update(no_key=True).get(pk=batch.pk)
    order, rows = resubmission(batch, include_cancelled, **choices)
    try:
        receipt = intake.submit(batch.account_id, order, key_id=key_id)
    except NoValidUrls as refusal:
        raise NoValidUrls(
            "Every failed URL is already under way again.", **refusal.details
        ) from None
    for skipped in receipt.duplicates:
        del rows[skipped.text]
    row_ids = orjson.dumps(list(rows.values())).decode()
    Resubmission.objects.create(source=batch, batch_id=receipt.batch.id, row_ids=row_ids)
    return receipt
