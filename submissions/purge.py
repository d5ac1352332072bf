"""Deletes finished rows once they are older than the retention period. Batches stay."""

from collections import Counter
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from core import options
from core.db import sql
from core.jobs.purging import Purge, Steps
from submissions import counters
from submissions.models import REFUNDED, Batch, Delivery, Status

CHUNK = 200


@Purge
def purge() -> Steps:
    cutoff = timezone.now() - timedelta(days=options.current().retention_days)
    purgeable = Batch.objects.filter(
        purged__lt=F("total"), created_at__lte=cutoff, total__gt=F("queued") + F("processing")
    ).order_by("created_at", "id")
    chunk = list(purgeable[:CHUNK])
    while chunk:
        for batch in chunk:
            yield purge_batch(batch, cutoff)
        later = purgeable.filter(created_at__gte=batch.created_at)
        chunk = list(later.exclude(created_at=batch.created_at, id__lte=batch.pk)[:CHUNK])
    yield from _purge_deliveries(cutoff)


@transaction.atomic
def purge_batch(batch: Batch, cutoff: datetime) -> int:
    gone = Counter(
        status
        for (status,) in sql.fetch_all(
            "DELETE FROM submissions_submission WHERE id BETWEEN %s AND %s"
            " AND status + 0 > %s AND updated_at <= %s RETURNING status",
            [batch.first_id, batch.row_ids[-1], Status.PROCESSING.value, cutoff],
        )
    )
    if gone:
        Batch.objects.filter(pk=batch.pk).update(
            purged=F("purged") + gone.total(),
            purged_failed=F("purged_failed") + sum(gone[status] for status in REFUNDED),
        )
        changes = {status: -count for status, count in gone.items()}
        counters.add_to_status_counts(batch.account_id, batch.pool_id, changes)
    return gone.total()


def _purge_deliveries(cutoff: datetime) -> Steps:
    after = 0
    while oldest := list(
        Delivery.objects.filter(pk__gt=after).order_by("pk").values_list("pk", "created_at")[:CHUNK]
    ):
        after, created_at = oldest[-1]
        Delivery.objects.filter(pk__range=(oldest[0][0], after), closed_at__lte=cutoff).delete()
        yield 0  # The count is of submissions.
        if created_at > cutoff:
            return
