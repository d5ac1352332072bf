"""Drops what imports no longer need. The import itself stays, for the ledger and for replays."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from core import options, tasks
from imports import chunks, lifecycle
from imports.models import Chunk, Import, State
from imports.models.job import PREVIEW_LIFE, UNCONFIRMED

AT_ONCE = 200


def tidy() -> None:
    _end_abandoned()
    _discard_chunks()
    _forget_urls()


def _end_abandoned() -> None:
    now = timezone.now()
    cut_off = Q(state=State.UPLOADING, due_at__lt=now)
    abandoned = Import.objects.filter(
        cut_off | Q(state__in=UNCONFIRMED, created_at__lt=now - PREVIEW_LIFE)
    )
    for import_id in abandoned.values_list("pk", flat=True)[:AT_ONCE]:
        with transaction.atomic():
            job = lifecycle.lock(import_id)
            if not abandoned.filter(pk=import_id).exists():
                continue
            if job.state == State.UPLOADING:
                # Its sender got no answer, and may try again with the same key.
                Import.objects.filter(pk=import_id).update(idempotency_key="")
                lifecycle.end(import_id, State.FAILED, "The upload was cut off. Send it again.")
            else:
                lifecycle.end(import_id, State.EXPIRED, "It was not confirmed within 24 hours.")


def _discard_chunks() -> None:
    unpurged = Import.objects.filter(purged=False)
    for kind, spent in (
        (Chunk.Kind.UPLOAD, Q(ended_at__isnull=False) | Q(confirmed_at__isnull=False)),
        (Chunk.Kind.URLS, Q(ended_at__isnull=False) | Q(state=State.CANCELLING)),
    ):
        has_some = Exists(Chunk.objects.filter(job=OuterRef("pk"), kind=kind))
        for import_id in list(unpurged.filter(spent, has_some).values_list("pk", flat=True)):
            while not tasks.stopping.is_set() and chunks.discard_some(import_id, kind):
                pass


def _forget_urls() -> None:
    cutoff = timezone.now() - timedelta(days=options.current().retention_days)
    old = Import.objects.filter(purged=False, ended_at__lte=cutoff, chunks=None)
    while ids := list(old.values_list("pk", flat=True)[:AT_ONCE]):
        Import.objects.filter(pk__in=ids).update(
            purged=True, columns=[], reasons=[], sample=[], warnings=[]
        )
