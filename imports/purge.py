"""Drops what imports no longer need. The import itself stays, for the ledger and for replays."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from core import options
from core.jobs.purging import Purge, Steps, in_pieces
from imports import chunks, lifecycle
from imports.models import PREVIEW_LIFE, UNCONFIRMED, Chunk, Import, State


@Purge
def tidy() -> Steps:
    yield from _end_abandoned()
    yield from _discard_chunks()
    cutoff = timezone.now() - timedelta(days=options.current().retention_days)
    old = Import.objects.filter(purged=False, ended_at__lte=cutoff, chunks=None)
    yield from in_pieces(old, purged=True, columns=[], reasons=[], sample=[], warnings=[])


def _end_abandoned() -> Steps:
    now = timezone.now()
    cut_off = Q(state=State.UPLOADING, due_at__lt=now)
    abandoned = Import.objects.filter(
        cut_off | Q(state__in=UNCONFIRMED, created_at__lt=now - PREVIEW_LIFE)
    )
    for import_id in list(abandoned.values_list("pk", flat=True)):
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
        yield 1


def _discard_chunks() -> Steps:
    unpurged = Import.objects.filter(purged=False)
    for kind, spent in (
        (Chunk.Kind.UPLOAD, Q(ended_at__isnull=False) | Q(confirmed_at__isnull=False)),
        (Chunk.Kind.MET, Q(ended_at__isnull=False) | Q(confirmed_at__isnull=False)),
        (Chunk.Kind.DOUBTS, Q(ended_at__isnull=False) | Q(confirmed_at__isnull=False)),
        (Chunk.Kind.URLS, Q(ended_at__isnull=False) | Q(state=State.CANCELLING)),
    ):
        has_some = Exists(Chunk.objects.filter(job=OuterRef("pk"), kind=kind))
        for import_id in list(unpurged.filter(spent, has_some).values_list("pk", flat=True)):
            while count := chunks.discard_some(import_id, kind):
                yield count
