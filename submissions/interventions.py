"""What people do to a batch's rows, kept so that each row's history can say who acted."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

import orjson
from django.db import transaction
from django.utils import timezone

from accounts import activity
from accounts.models import Account
from submissions import ending
from submissions.models import UNFINISHED, Batch, Intervention, Status, Submission
from submissions.queue import parcels

URLS_NAMED = 5

Selection = dict[Batch, Collection[int] | None]  # Each batch's chosen rows, or None for all.


def record(
    batch_ids: Iterable[int],
    actor: Account | None,
    deed: str,
    begun_at: datetime,
    row_ids: Sequence[int] | None = None,
) -> None:
    """Without `row_ids`, it concerns the rows that had not ended by `begun_at`."""
    rows = "" if row_ids is None else orjson.dumps(row_ids).decode()
    Intervention.objects.bulk_create(
        Intervention(batch_id=batch_id, actor=actor, deed=deed, row_ids=rows, created_at=begun_at)
        for batch_id in batch_ids
    )


def concerning(row: Submission) -> list[Intervention]:
    found = Intervention.objects.filter(batch_id=row.batch_id).select_related("actor")
    if row.status not in UNFINISHED:
        found = found.filter(created_at__lte=row.updated_at)
    return [
        each
        for each in found.order_by("pk")
        if not each.row_ids or row.pk in orjson.loads(each.row_ids)
    ]


def end(
    selection: Selection, status: Status, reason: str, actor: Account, *, at_providers: bool = False
) -> int:
    """The operator ends and refunds rows. Return how many there were.

    With `at_providers`, also those that a provider may have, as far as `ending.take_back` can.
    """
    accounts: dict[int, Selection] = defaultdict(dict)
    for batch, row_ids in selection.items():
        accounts[batch.account_id][batch] = row_ids
    return sum(_end(chosen, status, reason, actor, at_providers) for chosen in accounts.values())


@transaction.atomic
def _end(chosen: Selection, status: Status, reason: str, actor: Account, at_providers: bool) -> int:
    begun_at, batches = timezone.now(), {batch.pk: batch for batch in chosen}
    account = next(iter(chosen)).account
    wanted = {n for batch, ids in chosen.items() for n in (batch.row_ids if ids is None else ids)}
    taken = ending.take_back(batches, wanted, begun_at) if at_providers else []
    waiting, kept = parcels.part(ending.take_waiting(account.pk, batches), wanted)
    taken += waiting
    ending.apply([ending.Change(parcel, status, reason) for parcel in taken])
    parcels.put_back(kept)
    ended: dict[int, list[int]] = defaultdict(list)
    for parcel in taken:
        ended[parcel.batch_id] += parcel.ids
    for batch_id, row_ids in ended.items():
        record([batch_id], actor, f"{status.label.lower()} it", begun_at, row_ids)
        what = f"{status.label} and refunded {_named(row_ids)} of batch {batch_id}"
        activity.record(account, f"{what}: {reason}", actor)
    return sum(map(len, ended.values()))


def _named(row_ids: list[int]) -> str:
    first = Submission.objects.filter(pk__in=sorted(row_ids)[:URLS_NAMED]).order_by("pk")
    named, more = ", ".join(first.values_list("url", flat=True)), len(row_ids) - URLS_NAMED
    return f"{named} and {more:,} more" if more > 0 else named
