"""Deletes old rounds, and deleted watches, in pieces small enough for short transactions."""

from datetime import timedelta

from django.utils import timezone

from core import options
from core.jobs.purging import Purge, Steps, in_pieces
from watches.models import Round, Watch, WatchedUrl


@Purge
def purge() -> Steps:
    cutoff = timezone.now() - timedelta(days=options.current().retention_days)
    yield from in_pieces(Round.objects.filter(ended_at__lte=cutoff))
    for watch in list(Watch.objects.filter(deleted_at__isnull=False)):
        yield from in_pieces(WatchedUrl.objects.filter(watch=watch))
        yield from in_pieces(watch.sitemaps.all())
        yield from in_pieces(watch.rounds.all())
        yield watch.delete()[0]
