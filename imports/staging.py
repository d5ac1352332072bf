"""Reads an import's source in a worker, and stores its preview and the URLs that it promises."""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any

from django.utils import timezone

from core import options, tasks
from core.errors import Refusal
from imports import chunks, leases, lifecycle
from imports.leases import Interrupted, Lease, LeaseLost
from imports.models import Chunk, Import, Source, State
from imports.preview import Entries, Preview, storable
from providers.adapter import Action
from submissions import screening

__all__ = ["Entries", "Question", "Reader", "read", "read_due"]

logger = logging.getLogger(__name__)

URLS_PER_CHUNK = 1000
CHUNKS_AT_ONCE = 10
MAX_ATTEMPTS = 3

# A reader yields entries as its source spells them, and raises `Refusal` if it cannot be read.
Reader = Callable[[Import], Entries]


class Question(Exception):
    """From a reader: the import waits in this state, with these changes, for its owner."""

    def __init__(self, state: State, **changes: Any) -> None:
        self.changes = {"state": state, **changes}


def read_due(source: Source, reader: Reader, per_account: int = 1) -> None:
    reading = Import.objects.filter(state=State.READING, source=source)
    while not tasks.stopping.is_set() and (
        lease := leases.claim_from(reading.filter(leases.with_room(reading, per_account)))
    ):
        read(lease, reader)


def read(lease: Lease[Import], reader: Reader) -> None:
    preview = Preview()
    with suppress(LeaseLost):
        try:
            _start_afresh(lease)
            with closing(reader(lease.job)) as entries:
                _stage(lease, entries, preview)
            if not preview.entries:
                raise Refusal("It holds no URLs.")
        except Question as question:
            lease.update(due_at=None, **question.changes)
        except Refusal as refusal:
            with lease.transaction():
                lease.update(**preview.fields() | {"accepted": 0, "sample": []})
                lifecycle.end(lease.job.pk, State.FAILED, storable(refusal.message, 3000))
        except Interrupted:
            lease.release(attempts=lease.job.attempts)
        except LeaseLost:
            raise
        except Exception:
            logger.exception("Import %s could not be read", lease.job.pk)
            lease.release(options.current().retry_seconds)
        else:
            price = options.current().url_price
            lease.update(state=State.READY, due_at=None, unit_price=price, **preview.fields())


def _start_afresh(lease: Lease[Import]) -> None:
    # Counted first, so that a source that kills its worker does not do so for ever.
    if lease.job.attempts >= MAX_ATTEMPTS:
        raise Refusal("Reading it failed on our side several times. Nothing was charged.")
    lease.update(attempts=lease.job.attempts + 1)
    more = True
    while more:
        with lease.transaction():
            more = chunks.discard_some(lease.job.pk, Chunk.Kind.URLS)


def _stage(lease: Lease[Import], entries: Entries, preview: Preview) -> None:
    interval = min(1, options.current().lease_seconds / 4)
    report_at = time.monotonic() + interval
    urls: list[str] = []
    for entry in entries:
        if not isinstance(entry, str):
            preview.note(entry)
        elif url := preview.sift(entry):
            urls.append(url)
            if len(urls) == URLS_PER_CHUNK * CHUNKS_AT_ONCE:
                _store(lease, urls, preview)
                urls = []
        if time.monotonic() > report_at:
            if tasks.stopping.is_set():
                raise Interrupted
            with lease.transaction():
                lease.update(entries=preview.entries)
            report_at = time.monotonic() + interval
    _store(lease, urls, preview)


def _store(lease: Lease[Import], urls: list[str], preview: Preview) -> None:
    account_id = lease.job.account_id
    since = timezone.now() - timedelta(seconds=options.current().duplicate_window_seconds)
    hashes = screening.url_hashes(account_id, Action.UPDATE, urls)
    sent = screening.sent_before(account_id, hashes, since, under_way=True)
    for url, reason in sent.items():
        preview.leave_out("under_way", url, reason)
    urls = [url for url in urls if url not in sent]
    preview.accept(urls)
    packed = [
        chunks.pack("\n".join(urls[start : start + URLS_PER_CHUNK]).encode())
        for start in range(0, len(urls), URLS_PER_CHUNK)
    ]
    with lease.transaction():
        for data in packed:
            chunks.append(lease.job.pk, Chunk.Kind.URLS, data)
