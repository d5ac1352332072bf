"""What has happened to pages. It is only ever added to, and only when something changes.

A `PageEvent` holds all the pages to which one write did the same thing. Each page names its last
event, and each entry of an event names the page's event before, so a timeline needs no index.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import orjson
from django.db.models import QuerySet, Sum
from django.utils import timezone

from core.db import packing, paging
from sites.models import Happening, IndexState, Page, PageEvent
from sites.page_rows import Edit
from sites.verdicts import HOLDING, Cause, judge

KEPT_FOR = timedelta(days=397)  # The longest that 13 months can be.
_PLACES = 10_000  # More than the pages that an event can hold.


class Note(NamedTuple):
    kind: str  # A `Happening`.
    detail: str = ""
    cause: str = ""


class Entry(NamedTuple):
    """One thing that happened to one page."""

    page_id: int
    at: datetime
    kind: str
    cause: str
    detail: str
    earlier: int | None  # The page's event before this one.


class Listed(NamedTuple):
    """An entry in a list. Its `id` names its event and its place there."""

    id: int
    entry: Entry
    page: Page


def timeline(page: Page, start: int | None = None) -> Iterator[Entry]:
    """Newest first, at a query each. To go on after an entry, start at its `earlier`."""
    event_id = start or page.last_event
    while event_id and (event := PageEvent.objects.filter(pk=event_id).first()):
        if not (entry := next((e for e in _entries(event) if e.page_id == page.pk), None)):
            return
        yield entry
        event_id = entry.earlier


def between(
    host_id: int, kinds: Collection[str], start: datetime, end: datetime, *, newest: bool = False
) -> Iterator[Entry]:
    """From `start` until just before `end`, oldest or `newest` first. Read only what you need."""
    order = ("-at", "-id") if newest else ("at", "id")
    for event in _events(host_id, kinds, start, end).order_by(*order).iterator(chunk_size=20):
        yield from _entries(event)


def kinds(host_id: int) -> list[str]:
    """Those that have happened on the host."""
    return sorted(PageEvent.objects.filter(host=host_id).values_list("kind", flat=True).distinct())


def listing(host_id: int, kind: str, start: datetime, end: datetime) -> paging.Fetch[Listed]:
    """Newest first, with each page as it is now. It reads only the events that it shows."""

    def fetch(before: int | None, after: int | None, limit: int) -> list[Listed]:
        events, back = _events(host_id, [kind], start, end), after is None
        if (cursor := before if back else after) is not None:
            # Bounding the time too lets the index skip to the cursor.
            way, event_id = "lte" if back else "gte", cursor // _PLACES
            at = events.filter(pk=event_id).values_list("at", flat=True).first()
            events = events.filter(**{f"pk__{way}": event_id} | ({f"at__{way}": at} if at else {}))
        events = events.order_by(*(("-at", "-id") if back else ("at", "id")))
        found: list[Listed] = []
        unread = (
            (place, entry)
            for event in _few_at_a_time(events)
            for place, entry in sorted(enumerate(_entries(event), event.pk * _PLACES), reverse=back)
            if cursor is None or (place < cursor if back else place > cursor)
        )
        while some := list(islice(unread, limit - len(found))):
            pages = Page.objects.in_bulk({entry.page_id for _, entry in some})
            found += [Listed(n, e, pages[e.page_id]) for n, e in some if e.page_id in pages]
        return found

    return fetch


def _few_at_a_time(events: QuerySet[PageEvent]) -> Iterator[PageEvent]:
    start, size = 0, 2
    while some := list(events[start : start + size]):
        yield from some
        start, size = start + size, min(size * 4, 128)


def totals(
    host_id: int, kinds: Collection[str], start: datetime, end: datetime
) -> Counter[tuple[str, str]]:
    """By kind and cause. A page counts as often as it happened to it."""
    sums = _events(host_id, kinds, start, end).values_list("kind", "cause").annotate(Sum("pages"))
    return Counter({(kind, cause): pages for kind, cause, pages in sums})


def notes_on(edit: Edit) -> Iterator[Note]:
    page, before = edit
    if page.in_sitemap != before.in_sitemap:
        yield Note(Happening.LISTED if page.in_sitemap else Happening.UNLISTED)
    if page.cause != before.cause or (page.target != before.target and judge(page.look).stand_in):
        yield _on_verdict(page, before)
    if before.fingerprint not in (None, page.fingerprint):
        yield Note(Happening.EDITED)
    if page.gone and not before.gone:
        yield Note(Happening.GONE)
    if page.status == IndexState.INDEXED != before.status:
        known = before.status == IndexState.NOT_INDEXED
        yield Note(Happening.GAINED if known else Happening.INDEXED, page.reason, page.coverage)
    elif page.status == IndexState.NOT_INDEXED and (
        page.status != before.status or page.coverage != before.coverage
    ):
        known = before.status == IndexState.INDEXED
        yield Note(Happening.LOST if known else Happening.NOT_INDEXED, page.reason, page.coverage)


def append(pages: Sequence[Page], notes: Sequence[Sequence[Note]]) -> None:
    """Store each page's notes, and point the page at the last of them."""
    now = timezone.now()
    for layer in zip_longest(*notes):
        together: dict[tuple[int, str, str], list[tuple[Page, str]]] = defaultdict(list)
        for page, note in zip(pages, layer, strict=True):
            if note:
                together[page.host_id, note.kind, note.cause].append((page, note.detail))
        events = PageEvent.objects.bulk_create(
            PageEvent(
                host_id=host_id, at=now, kind=kind, cause=cause, pages=len(its), entries=_pack(its)
            )
            for (host_id, kind, cause), its in together.items()
        )
        for event, its in zip(events, together.values(), strict=True):
            for page, _ in its:
                page.last_event = event.pk


def _on_verdict(page: Page, before: Page) -> Note:
    """A fix names the cause that has gone. All others name the cause that holds now."""
    was_held, detail = before.cause in HOLDING, page.cause and judge(page.look).detail
    if page.cause in HOLDING:
        known_good = not was_held and before.cause != Cause.UNCHECKED
        return Note(Happening.SPOILED if known_good else Happening.UNINDEXABLE, detail, page.cause)
    if page.cause == Cause.UNCHECKED:
        return Note(Happening.UNCHECKED, detail, page.cause)
    if was_held:
        return Note(Happening.FIXED, detail, before.cause)
    return Note(Happening.INDEXABLE, detail, page.cause)


def _events(
    host_id: int, kinds: Collection[str], start: datetime, end: datetime
) -> QuerySet[PageEvent]:
    return PageEvent.objects.filter(host_id=host_id, kind__in=kinds, at__gte=start, at__lt=end)


def _pack(pages: list[tuple[Page, str]]) -> bytes:
    """By column, which compresses best."""
    rows = ((page.pk, page.last_event, detail) for page, detail in pages)
    return packing.compress(orjson.dumps(list(zip(*rows, strict=True))).decode())


def _entries(event: Any) -> Iterator[Entry]:
    columns = orjson.loads(packing.decompress(event.entries))
    for page_id, earlier, detail in zip(*columns, strict=True):
        yield Entry(page_id, event.at, event.kind, event.cause, detail, earlier)
