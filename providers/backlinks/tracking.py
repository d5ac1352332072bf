"""Which links an account wants looked after."""

from collections.abc import Collection

from django.db import transaction
from django.utils import timezone

from accounts.free_allowance import storage
from core.jobs import tasks
from core.jobs.leases import FREE
from providers import footprint
from providers.backlinks.checking import TASK
from providers.models import Backlink

MAX_AT_ONCE = 1000


@transaction.atomic
def track(account_id: int, pairs: Collection[tuple[str, str]]) -> list[Backlink]:
    """Pairs of page and target, in normal form. One that is known already is checked again."""
    wanted = dict.fromkeys(pairs)
    digests = [Backlink.of(account_id, *pair).digest for pair in wanted]
    rows = Backlink.objects.filter(account=account_id, digest__in=digests)
    known = {(link.url, link.target): link.pk for link in rows.all()}
    new = [Backlink.of(account_id, *pair) for pair in wanted if pair not in known]
    if new:
        storage.require(account_id, len(new) * footprint.ROW_BYTES)
    Backlink.objects.bulk_create(new, ignore_conflicts=True)
    again = [known[pair] for pair in wanted if pair in known]
    Backlink.objects.filter(pk__in=again, lease=FREE).update(due_at=timezone.now())
    tasks.wake(TASK)
    stored = {(link.url, link.target): link for link in rows.all()}
    return [stored[pair] for pair in wanted if pair in stored]
