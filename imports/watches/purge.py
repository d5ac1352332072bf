"""Deletes old rounds, and deleted watches, in pieces small enough for short transactions."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from core import options, tasks
from imports.models import Round, Watch, WatchedUrl

AT_ONCE = 900


def purge() -> None:
    cutoff = timezone.now() - timedelta(days=options.current().retention_days)
    _delete(Round.objects.filter(ended_at__lte=cutoff))
    for watch in Watch.objects.filter(deleted_at__isnull=False):
        parts = WatchedUrl.objects.filter(watch=watch), watch.sitemaps.all(), watch.rounds.all()
        if all(map(_delete, parts)):
            watch.delete()


def _delete(rows: QuerySet[Any]) -> bool:
    """Whether it got through them all."""
    while ids := list(rows.values_list("pk", flat=True)[:AT_ONCE]):
        if tasks.stopping.is_set():
            return False
        rows.model.objects.filter(pk__in=ids).delete()
    return True
