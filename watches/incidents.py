"""What an owner should hear of. Call these in a transaction that holds the watch's lock."""

from collections.abc import Collection

from django.db.models import F, QuerySet
from django.dispatch import Signal
from django.utils import timezone

from watches.models import Ending, Incident, Watch

# Each is sent once for an `incident`, in the transaction that stores it.
began, ended = Signal(), Signal()


def open_ones(watch: Watch) -> QuerySet[Incident]:
    return Incident.objects.filter(watch=watch, ended_at=None).order_by("pk")


def on_monitored(site_ids: Collection[int]) -> QuerySet[Incident]:
    """Those that are open, each with its `site_id`."""
    found = Incident.objects.filter(watch__site__in=site_ids, watch__paused=False, ended_at=None)
    return found.annotate(site_id=F("watch__site")).order_by("pk")


def note(watch: Watch, kind: str, message: str, pages: int = 0) -> None:
    """With a message, it begins or goes on. With none, it is over."""
    if not message:
        end(watch, [kind], Ending.OVER)
    elif not open_ones(watch).filter(kind=kind).update(message=message, pages=pages):
        incident = Incident.objects.create(watch=watch, kind=kind, message=message, pages=pages)
        began.send(None, incident=incident)


def end(watch: Watch, kinds: Collection[str], ending: str) -> None:
    for incident in open_ones(watch).filter(kind__in=kinds):
        incident.ended_at, incident.ending = timezone.now(), ending
        incident.save(update_fields=["ended_at", "ending"])
        ended.send(None, incident=incident)
