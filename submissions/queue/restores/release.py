"""Ending the pause: after a search that reached every paid provider, or on the operator's word."""

from django.db import transaction
from django.utils import timezone

from accounts import alerts
from accounts.models import Account
from core import options
from core.errors import Refusal
from core.jobs import tasks
from core.jobs.leases import FREE, Lease
from core.jobs.runner import Kind
from submissions.models import Restore
from submissions.queue.restores import pause, search

NOT_HELD = "Deliveries are not held."
AGAIN_AFTER_SECONDS = 60


def held() -> Restore:
    if restore := pause.current():
        return restore
    raise Refusal(NOT_HELD)


def ask_for(restore: Restore, actor: Account) -> None:
    """The worker searches once more, for what was sent since it last did, and then releases."""
    now = timezone.now()
    Restore.objects.filter(pk=restore.pk, released_at=None).update(
        release_asked_at=now, released_by=actor, search_due_at=now, lease=FREE
    )
    tasks.wake(searches.name)


@transaction.atomic
def release(restore: Restore, actor: Account | None) -> None:
    Restore.objects.filter(pk=restore.pk, released_at=None).update(
        released_at=timezone.now(), released_by=actor, search_due_at=None, lease=FREE
    )
    transaction.on_commit(options.forget)
    alerts.clear(pause.ALERT)
    tasks.wake("deliver")


def _search(lease: Lease[Restore]) -> None:
    restore = lease.job
    complete = search.run(restore, lease.pulse)
    if complete and restore.release_asked_at:
        with lease.transaction():
            release(restore, restore.released_by)
    else:
        lease.release(None if complete else AGAIN_AFTER_SECONDS)


searches = Kind(
    "restores.search",
    lambda: Restore.objects.filter(released_at=None),
    _search,
    threads=1,
    share=1,
    account=None,
    clock="search_due_at",
    least_lease_seconds=2 * search.CALL_SECONDS,
)
