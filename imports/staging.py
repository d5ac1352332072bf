"""Reads an import's source in a worker, and stores its preview and the URLs that it promises.

A slice that is over leaves a bookmark. Sitemaps go on with the next one that is unread. A file
is opened again and read up to the bookmark, so its next slice works for at least as long again.
"""

import time
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from itertools import filterfalse, islice
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.access import blocked_hosts
from accounts.access.hosts import Hosts
from accounts.free_allowance import storage
from core import options
from core.errors import Refusal
from core.jobs import tasks
from core.jobs.leases import Interrupted, Lease
from fetching.sitemaps.reader import Walk
from imports import chunks, lifecycle, verdicts
from imports.models import Chunk, Import, Source, State
from imports.preview import Entries, Preview, Unindexable, storable
from providers.adapter import Action
from submissions.ordering import pricing, screening

__all__ = ["Entries", "Question", "Reader", "read"]

URLS_PER_CHUNK = 1000
CHUNKS_AT_ONCE = 10
MAX_ATTEMPTS = 3
LOOK_UP_SECONDS = 0.2
HASH_BYTES = 16
HASHES_PER_CHUNK = 2**16

# A reader yields entries as its source spells them, and raises `Refusal` if it cannot be read.
Reader = Callable[[Import], Entries]


class Question(Exception):
    """From a reader: the import waits in this state, with these changes, for its owner."""

    def __init__(self, state: State, **changes: Any) -> None:
        self.changes = {"state": state, **changes}


def unread(source: Source) -> QuerySet[Import]:
    """An uploaded index counts as a sitemap once only its children are left."""
    on_the_web = Q(source=Source.SITEMAP) | Q(bookmark__has_key="walk")
    reading = Import.objects.filter(state=State.READING)
    return reading.filter(on_the_web if source == Source.SITEMAP else ~on_the_web)


def read(lease: Lease[Import], reader: Reader) -> None:
    job, preview = lease.job, Preview.restored(lease.job.bookmark.get("preview", {}))
    try:
        earlier = _go_back_to_bookmark(lease)
        preview.seen = set(earlier)
        with closing(reader(job)) as entries:
            place = _stage(lease, entries, preview)
        if place:
            _leave_bookmark(lease, place, preview, preview.seen.difference(earlier))
            return
        if not preview.entries:
            raise Refusal("It holds no URLs.")
    except Question as question:
        lease.release(None, bookmark={}, **question.changes)
    except Refusal as refusal:
        with lease.transaction(**preview.fields() | {"accepted": 0, "sample": []}):
            lifecycle.end(job.pk, State.FAILED, storable(refusal.message, 3000))
    except Interrupted:
        lease.release(attempts=job.attempts)
    else:
        price = pricing.highest(job.account_id)
        lease.release(None, state=State.READY, unit_price=price, bookmark={}, **preview.fields())


def _go_back_to_bookmark(lease: Lease[Import]) -> list[int]:
    """Drop what a slice that died had stored. Return the hashes of the URLs met before it."""
    job = lease.job
    # Counted first, so that a source that kills its worker does not do so for ever.
    if job.attempts >= MAX_ATTEMPTS:
        raise Refusal("Reading it failed on our side several times. Nothing was charged.")
    more, last_id = 1, job.bookmark.get("chunk", 0)
    while more:
        with lease.transaction(attempts=job.attempts + 1):
            more = chunks.discard_some(job.pk, Chunk.Kind.URLS, last_id)
            more += chunks.discard_some(job.pk, Chunk.Kind.MET, last_id)
            more += chunks.discard_some(job.pk, Chunk.Kind.DOUBTS, last_id)
    return [
        int.from_bytes(data[start : start + HASH_BYTES], "big")
        for _, data in chunks.read(job.pk, Chunk.Kind.MET)
        for start in range(0, len(data), HASH_BYTES)
    ]


def _leave_bookmark(
    lease: Lease[Import], place: dict[str, Any], preview: Preview, met: set[int]
) -> None:
    storage.require(lease.job.account_id, len(met) * HASH_BYTES + len(str(place)))
    job, hashes = lease.job, (url_hash.to_bytes(HASH_BYTES, "big") for url_hash in met)
    while data := b"".join(islice(hashes, HASHES_PER_CHUNK)):
        packed = chunks.pack(data)
        with lease.transaction():
            chunks.append(job.pk, Chunk.Kind.MET, packed)
    bookmark = place | {"preview": preview.stored(), "chunk": chunks.last_id(job.pk)}
    lease.release(bookmark=bookmark, attempts=job.attempts, entries=preview.entries)
    if "walk" in place:
        tasks.wake(lifecycle.reading_task(Source.SITEMAP))


def _stage(lease: Lease[Import], entries: Entries, preview: Preview) -> dict[str, Any] | None:
    """Return the place to go on from, unless it got to the end."""
    began = time.monotonic()
    given = start = lease.job.bookmark.get("given", 0)
    _skip(lease, entries, start)
    now = time.monotonic()
    earliest_end, look_up_at = now + (now - began), now + LOOK_UP_SECONDS
    urls: list[str] = []
    walk = place = None
    keeps_all = lease.job.keep_unindexable
    room = storage.Room(lease.job.account_id)
    for entry in entries:
        if keeps_all and isinstance(entry, Unindexable):
            entry = entry.entry
        if isinstance(entry, str):
            if url := preview.sift(entry):
                urls.append(url)
                if len(urls) == URLS_PER_CHUNK * CHUNKS_AT_ONCE:
                    _store(lease, urls, preview, room)
                    urls = []
        elif isinstance(entry, Walk):
            walk = entry
        else:
            preview.note(entry)
        if entry:
            given += 1
        if (now := time.monotonic()) >= look_up_at:
            look_up_at = now + LOOK_UP_SECONDS
            lease.pulse(entries=preview.entries)
            if walk:
                walk.pausing = walk.pausing or lease.over()
            elif given > start and now >= earliest_end and lease.over():
                place = {"given": given}
                break
    _store(lease, urls, preview, room)
    return {"walk": walk.stored()} if walk and walk.waiting else place


def _skip(lease: Lease[Import], entries: Entries, count: int) -> None:
    while count and (piece := list(islice(entries, min(count, URLS_PER_CHUNK)))):
        count -= sum(map(bool, piece))
        lease.pulse()


def _on_hosts(job: Import, urls: list[str], preview: Preview) -> list[str]:
    if blocked := blocked_hosts.current().among(urls):
        for url, reason in blocked.items():
            preview.leave_out("invalid", url, reason)
        urls = [url for url in urls if url not in blocked]
    if not (hosts := Hosts.stored(job.hosts)):
        return urls
    for url in filterfalse(hosts.covers_url, urls):
        preview.leave_out("invalid", url, "The key that made this import is not for its host.")
    return list(filter(hosts.covers_url, urls))


def _store(lease: Lease[Import], urls: list[str], preview: Preview, room: storage.Room) -> None:
    account_id = lease.job.account_id
    urls, doubts, checked = verdicts.apply(lease.job, _on_hosts(lease.job, urls, preview), preview)
    since = timezone.now() - timedelta(seconds=options.current().duplicate_window_seconds)
    hashes = screening.url_hashes(account_id, Action.UPDATE, urls)
    sent = screening.sent_before(account_id, hashes, since, under_way=True)
    for url, reason in sent.items():
        preview.leave_out("under_way", url, reason)
    urls = [url for url in urls if url not in sent]
    preview.accept(urls)
    preview.counts["unchecked"] += len(urls) - len(checked.difference(sent))
    packed = [
        (kind, chunks.pack("\n".join(its[start : start + URLS_PER_CHUNK]).encode()))
        for kind, its in ((Chunk.Kind.URLS, urls), (Chunk.Kind.DOUBTS, doubts))
        for start in range(0, len(its), URLS_PER_CHUNK)
    ]
    room.take(sum(len(data) for _, data in packed))
    with lease.transaction():
        for kind, data in packed:
            chunks.append(lease.job.pk, kind, data)
