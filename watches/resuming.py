"""Starts a round early when credits have come, or when something that an order sent has failed."""

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from core.jobs import tasks
from watches import rounds
from watches.models import Watch, WatchBatch

TASK = "watches.resume"
AT_ONCE = 500


def resume() -> None:
    """It only reads, unless there is something to do."""
    need = F("needs_credits")
    pool = Q(account__reseller__balance__gte=need, account__reseller__is_active=True)
    funded = Watch.objects.filter(
        pool | Q(account__reseller=None), needs_credits__gt=0, account__balance__gte=need
    )
    for watch_id in funded.values_list("pk", flat=True)[:AT_ONCE]:
        _hasten(watch_id, needs_credits=0)
    ended = WatchBatch.objects.filter(under_way=True, batch__completed_at__isnull=False)
    rows = ended.values_list("pk", "watch", F("batch__failed") - F("batch__cancelled"))
    if failures := list(rows[:AT_ONCE]):
        for watch_id in {watch_id for _, watch_id, failed in failures if failed}:
            _hasten(watch_id)
        WatchBatch.objects.filter(pk__in=[row[0] for row in failures]).update(under_way=False)


@transaction.atomic
def _hasten(watch_id: int, **changes: int) -> None:
    watch = Watch.objects.select_for_update(no_key=True).filter(pk=watch_id).first()
    if watch and watch.running:
        changes["run_again"] = True
    due = {"due_at": timezone.now()} if watch and watch.due_at and not watch.running else {}
    if changes or due:
        Watch.objects.filter(pk=watch_id).update(**changes, **due)
        tasks.wake(rounds.TASK)
