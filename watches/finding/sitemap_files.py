"""The files that a standing order reads: their versions, their baselines, and what left them.

Call the functions that write in a transaction of the watch's lease.
"""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable

from django.db.models import QuerySet

from accounts.free_allowance import storage
from core.db import sql
from fetching.sitemaps.download import Version
from fetching.sitemaps.reader import Document, SitemapValidator
from watches import footprint
from watches.models import Watch, WatchedSitemap


class Digests:
    """Pages' digests in order, at eight bytes each: a set would take ten times the memory."""

    def __init__(self, stored: bytes | memoryview = b"") -> None:
        self.values = array("q", bytes(stored))

    @classmethod
    def packed(cls, digests: Iterable[int]) -> bytes:
        return array("q", sorted(digests)).tobytes()

    def __contains__(self, digest: int) -> bool:
        place = bisect_left(self.values, digest)
        return place < len(self.values) and self.values[place] == digest

    def lacks(self, digests: Iterable[int]) -> "array[int]":
        return array("q", (digest for digest in digests if digest not in self))


def recall(watch_id: int, url: str) -> SitemapValidator:
    stored = sitemap_at(watch_id, url)
    return SitemapValidator(Version(*stored.version), stored.children)


def sitemap_at(watch_id: int, url: str) -> WatchedSitemap:
    """Unsaved, if the watch has not met it before."""
    stored = WatchedSitemap.objects.filter(watch_id=watch_id, url=url).defer("listed", "departed")
    return next(iter(stored), None) or WatchedSitemap(watch_id=watch_id, url=url)


def differs(stored: WatchedSitemap, document: Document) -> bool:
    same = Version(*stored.version) == document.download.version
    return not (same and stored.children == document.children)


def keep(
    stored: WatchedSitemap,
    document: Document,
    listed: Collection[int],
    *,
    whole: bool,
    baseline: bool,
    room: storage.Room,
) -> None:
    """Note a sitemap whose URLs are stored. Its part of a baseline passes to its children."""
    room.take(footprint.of_sitemaps(set(document.children).difference(stored.children)))
    sitemaps = WatchedSitemap.objects.filter(watch_id=stored.watch_id)
    # Some sites rename a sitemap as it grows, so one that appears may be one that failed before.
    dropped = set(stored.children).difference(document.children)
    owing = sitemaps.filter(owes_baseline=True).values_list("url", flat=True)
    if baseline or (dropped and not dropped.isdisjoint(owing)):
        WatchedSitemap.objects.bulk_create(
            [
                WatchedSitemap(watch_id=stored.watch_id, url=url, owes_baseline=True)
                for url in set(document.children).difference(stored.children, [stored.url])
            ],
            ignore_conflicts=True,
            batch_size=1000,
        )
    if whole:
        if not document.unchanged:
            before, stored.listed = Digests(stored.listed), Digests.packed(listed)
            left = Digests(stored.listed).lacks(before.values)
            stored.departed, stored.pages = bytes(stored.departed) + left.tobytes(), document.pages
        stored.version, stored.children = list(document.download.version), document.children
        stored.owes_baseline = False
        stored.save()
    elif baseline or listed:
        before = Digests(stored.listed)
        stored.listed = Digests.packed(before.values + before.lacks(listed))
        stored.owes_baseline |= baseline
        stored.save()


def abandoned(watch: Watch) -> QuerySet[WatchedSitemap]:
    """Files to which the watch's address no longer leads, as far as its indexes could be read."""
    rows = watch.sitemaps.values_list("url", "pk", "children")
    files = {url: (pk, children) for url, pk, children in rows}
    ahead = [watch.url]
    while ahead:
        ahead += files.pop(ahead.pop(), (0, []))[1]
    ids = sql.integers(pk for pk, _ in files.values())
    return watch.sitemaps.filter(owes_baseline=False).extra(
        where=[f"id {sql.IN_INTEGERS}"], params=[ids]
    )


def withdrawn(watch: Watch) -> "array[int]":
    """The digests of pages that have left a file, and are in no other."""
    left, gone = array("q"), set()
    for file_id, listed in abandoned(watch).values_list("pk", "listed").iterator(1):
        left.frombytes(listed)
        gone.add(file_id)
    for departed in watch.sitemaps.exclude(departed=b"").values_list("departed", flat=True):
        left.frombytes(departed)
    if not left:
        return left
    suspects, still_listed = Digests(Digests.packed(left)), array("q")
    for file_id, listed in watch.sitemaps.values_list("pk", "listed").iterator(10):
        if file_id not in gone:
            still_listed.extend(filter(suspects.__contains__, Digests(listed).values))
    return Digests(Digests.packed(still_listed)).lacks(suspects.values)


def forget_withdrawn(watch: Watch) -> None:
    abandoned(watch).delete()
    watch.sitemaps.exclude(departed=b"").update(departed=b"")
