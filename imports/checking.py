"""Checks an import's pages before it is paid for. It is then read again, with what was seen."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.free_allowance import fetches
from core.jobs import tasks
from core.jobs.leases import FREE, Lease
from core.jobs.runner import Kind
from imports import chunks, lifecycle
from imports.models import Chunk, Import, State
from sites import checking, inventory
from sites.looks import Look
from submissions.page_checks import ahead

TASK = "imports.check_before_paying"
FRESH_FOR = timedelta(hours=1)


@transaction.atomic
def review(import_id: int, *, check_pages: bool = False, keep_unindexable: bool = False) -> None:
    """Make the preview anew: after looking at its pages, or with the unindexable ones put back."""
    job = lifecycle.lock(import_id)
    if job.state != State.READY:
        raise lifecycle.WrongState(job, "be reviewed")
    if not check_pages and keep_unindexable == job.keep_unindexable:
        return
    fetches.take(job.account_id, 1 + fetches.for_reading(job.upload_bytes))
    rows = Import.objects.filter(pk=import_id)
    rows.update(keep_unindexable=keep_unindexable)
    if check_pages:
        rows.update(state=State.CHECKING, bookmark={}, lease=FREE, due_at=timezone.now())
        tasks.wake(TASK)
    else:
        lifecycle.read_again(job)


def _check(lease: Lease[Import]) -> None:
    """Its bookmark names a chunk, and the places in it that are done."""
    job = lease.job
    for chunk_id, urls in _chunks(job):
        done = set(job.bookmark.get("done", ()) if chunk_id == job.bookmark.get("chunk") else ())
        before = len(done)
        has_room = _check_chunk(lease, urls, done)
        if not (has_room and fetches.left(job.account_id)):
            break
        if lease.over() or tasks.stopping.is_set():
            # A site that only ever asks us to wait leaves its pages unchecked.
            stuck = len(done) == before and not tasks.stopping.is_set()
            lease.release(bookmark={"chunk": chunk_id + stuck, "done": [] if stuck else [*done]})
            return
    with lease.transaction():
        lifecycle.read_again(job)


def _chunks(job: Import) -> Iterator[tuple[int, list[str]]]:
    """Pages that an earlier look left out are looked at again, since they may be mended."""
    kinds = (Chunk.Kind.URLS, Chunk.Kind.DOUBTS)
    stored = job.chunks.filter(kind__in=kinds, pk__gte=job.bookmark.get("chunk", 0))
    for chunk_id, kind in list(stored.order_by("pk").values_list("pk", "kind")):
        urls = chunks.one(chunk_id).decode().split("\n")
        if kind == Chunk.Kind.URLS:
            fresh = inventory.looks(job.account_id, urls, timezone.now() - FRESH_FOR)
            urls = ["" if url in fresh else url for url in urls]
        yield chunk_id, urls


def _check_chunk(lease: Lease[Import], urls: Sequence[str], done: set[int]) -> bool:
    """Say whether the free storage had room for what was seen."""
    account_id, has_room = lease.job.account_id, True
    places = {url: place for place, url in enumerate(urls) if url and place not in done}

    def take(looks: list[Look]) -> bool:
        nonlocal has_room
        lease.renew()
        # One failed load is no verdict, so that page stays unchecked.
        has_room &= checking.remember(account_id, [one for one in looks if not one.worth_retrying])
        done.update(places[look.url] for look in looks)
        return has_room and not lease.over()

    ahead.look_unpaid(account_id, places, take)
    return has_room


CHECKING = Kind(
    TASK,
    lambda: Import.objects.filter(state=State.CHECKING),
    _check,
    threads=16,
    share=2,
    turn_seconds=10,
)
