"""Deletes old rounds, and deleted watches, in pieces small enough for short transactions."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from core import options
from core.jobs.purging import Purge, Steps, in_pieces
from sites import counts, history
from sites.models import Page
from watches.models import Incident, LinkCount, Round, Watch, WatchedUrl


@Purge
def purge() -> Steps:
    cutoff = timezone.now() - timedelta(days=options.current().retention_days)
    yield from in_pieces(Round.objects.filter(ended_at__lte=cutoff))
    yield from in_pieces(Incident.objects.filter(ended_at__lte=timezone.now() - history.KEPT_FOR))
    for watch in list(Watch.objects.filter(deleted_at__isnull=False)):
        yield from in_pieces(WatchedUrl.objects.filter(watch=watch))
        yield from in_pieces(LinkCount.objects.filter(watch=watch))
        yield from _let_pages_go(watch)
        yield from in_pieces(watch.sitemaps.all())
        yield from in_pieces(watch.rounds.all())
        yield watch.delete()[0]


def _let_pages_go(watch: Watch) -> Steps:
    """A removed site's pages have no more looks planned, unless it is monitored again by now."""
    host = watch.removed_host
    pages = Page.objects.filter(host__account=watch.account_id, host__host=host)
    steps = in_pieces(pages.filter(look_at__isnull=False), look_at=None)
    while host and not Watch.objects.filter(account=watch.account_id, site__host=host).exists():
        with transaction.atomic():
            counts.lock_hosts(watch.account_id, [host])
            count = next(steps, None)
        if count is None:
            return
        yield count
