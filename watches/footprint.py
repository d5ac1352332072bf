"""What watches take of their tenant's free storage. The sizes of rows include their indexes."""

from collections.abc import Iterable

from django.db.models import F, QuerySet

from accounts.free_allowance import storage
from accounts.models import Account
from watches.models import Outcome, Round, Watch, WatchedSitemap

WATCH_BYTES = 10_000  # With its recent rounds.
URL_BYTES = 100
SITEMAP_BYTES = 200


def of_sitemaps(urls: Iterable[str]) -> int:
    """Each is stored in its index's list, and then as a row of its own."""
    return sum(SITEMAP_BYTES + 2 * len(url) for url in urls)


@storage.store("watches")
def _stored(accounts: QuerySet[Account]) -> int:
    watches = Watch.objects.filter(account__in=accounts, deleted_at=None)
    sitemaps = WatchedSitemap.objects.filter(watch__in=watches)
    running = Round.objects.filter(watch__in=watches.exclude(due_at=None), status=Outcome.RUNNING)
    listed = SITEMAP_BYTES + storage.length("url") + storage.length("children") + 8 * F("pages")
    return (
        storage.total(watches, WATCH_BYTES + storage.wide("known") * URL_BYTES + F("held_bytes"))
        + storage.total(sitemaps, listed)
        + storage.total(running, storage.length("bookmark"))
    )
