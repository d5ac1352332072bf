"""Why a site's pages are not in Google, and what to do. All of it is read from the counters."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery, Sum
from django.utils import timezone

from sites import lists
from sites.counts import COUNTS
from sites.index_states import IndexReason
from sites.models import IndexCounts, IndexDay, IndexedHost, IndexState, Page, PageGroup, Site
from sites.verdicts import HOLDING, Cause

RECENT_DAYS = 30
_INTENDED = "If that is intended, do nothing."
_SEEMS_MENDED = "That was at Google's last visit."
OUR_ADVICE: dict[str, str] = {
    Cause.BROKEN: "Mend or redirect them, or take them out of your links and sitemaps."
    " If they load for you, have your firewall admit the user agent CrawlMe.",
    Cause.REDIRECTED: "Link to, and list, the address that each leads to.",
    Cause.CANONICAL_ELSEWHERE: f"Each names another URL as the one to index. {_INTENDED}",
    Cause.NOINDEX: "Remove the tag or header from those that should be found.",
    Cause.BLOCKED: "Allow Googlebot those that should be found.",
    Cause.NOT_A_PAGE: "Feeds, images, scripts and stylesheets. Keep them out of page sitemaps.",
    Cause.EMPTY: "Give them content, or mark them noindex.",
    Cause.DUPLICATE: "Choose one of each set, and name it as the others' canonical.",
}
GOOGLES_ADVICE: dict[str, str] = {
    IndexReason.CRAWLED: "Google read them and passed. Improve them and link to them before you"
    " submit them again.",
    IndexReason.DISCOVERED: "Google has put off its visit. Link to them from indexed pages, and"
    " submit them.",
    IndexReason.UNKNOWN_TO_GOOGLE: "List them in a sitemap, link to them, and submit them.",
    IndexReason.DUPLICATE: "Make each one distinct, or give it a canonical.",
    IndexReason.OTHER_CANONICAL: "Make each one distinct, or name Google's choice as canonical.",
    IndexReason.ALTERNATE: f"Google indexes the canonical in their place. {_INTENDED}",
    IndexReason.SOFT_404: "Give them real content, or answer 404.",
    IndexReason.NOINDEX: f"{_SEEMS_MENDED} Once the noindex is gone, submit them.",
    IndexReason.BLOCKED: f"{_SEEMS_MENDED} Once robots.txt allows them, submit them.",
    IndexReason.REDIRECT: f"{_SEEMS_MENDED} Once they no longer redirect, submit them.",
    IndexReason.NOT_FOUND: f"{_SEEMS_MENDED} Once they load, submit them.",
    IndexReason.SERVER_ERROR: "Look for the errors in your server's log, and then submit them.",
    IndexReason.REFUSED: "Check that no firewall turns Googlebot away, and then submit them.",
    IndexReason.OTHER: "The reason is a rare one, or none was given. Inspect them to learn more.",
}


class Finding(NamedTuple):
    label: str
    advice: str
    pages: int
    filters: Mapping[str, str]  # Those of `lists.matching` that list these very pages.


class Diagnosis(NamedTuple):
    """A page that is not known to be indexed is under one of `ours` and `googles` at most."""

    ours: list[Finding]
    googles: list[Finding]
    mismatches: list[Finding]
    unchecked: int  # Pages that we have not fetched, and so count as indexable.


class Summary(NamedTuple):
    site: Site
    counts: IndexedHost  # Not a stored one, if the site has no pages.
    gained: int  # In the last `RECENT_DAYS`.
    lost: int

    @property
    def id(self) -> int:
        return self.site.pk


class Day(NamedTuple):
    day: date
    counts: IndexCounts


def diagnose(host_id: int) -> Diagnosis:
    groups = list(lists.groups(host_id))
    ours, googles = Counter[str](), Counter[str]()
    for group in groups:
        if group.cause in OUR_ADVICE and group.status != IndexState.INDEXED:
            ours[group.cause] += group.pages
        elif group.status == IndexState.NOT_INDEXED:
            googles[reason_for(group.coverage).value] += group.pages
    return Diagnosis(
        [
            Finding(Cause(cause).label, OUR_ADVICE[cause], n, {"cause": cause, "indexed": "false"})
            for cause, n in ours.most_common()
        ],
        [
            Finding(
                IndexReason(code).label,
                GOOGLES_ADVICE[code],
                n,
                {"coverage": code, "cause": "none"},
            )
            for code, n in googles.most_common()
        ],
        [finding for finding in _mismatches(groups) if finding.pages],
        sum(group.pages for group in groups if group.cause == Cause.UNCHECKED),
    )


def _mismatches(groups: list[PageGroup]) -> Iterable[Finding]:
    held = [group for group in groups if group.cause in HOLDING]
    free = [group for group in groups if group.cause not in HOLDING]
    yield Finding(
        "Indexed, but no longer indexable",
        f"Google is likely to drop them when it next visits. {_INTENDED}",
        sum(group.pages for group in held if group.status == IndexState.INDEXED),
        {"status": "indexed", "indexable": "false"},
    )
    yield Finding(
        "In a sitemap, but not indexable",
        "Mend them, or take them out of the sitemap.",
        sum(group.pages for group in held if group.in_sitemap),
        {"in_sitemap": "true", "indexable": "false"},
    )
    if any(group.in_sitemap for group in groups):  # Or else we may just not have read one.
        yield Finding(
            "Indexable, but in no sitemap",
            "Add those that should be found to a sitemap.",
            sum(group.pages for group in free if not group.in_sitemap),
            {"in_sitemap": "false", "indexable": "true"},
        )
    yield Finding(
        "Linked from nowhere",
        "No page that we saw on the site links to them. Add links from related pages.",
        sum(group.pages for group in free if group.orphan),
        {"orphan": "true", "indexable": "true"},
    )


def reason_for(coverage: str) -> IndexReason:
    """Of a page that is not indexed. Providers' reports and older inspections have no code."""
    return IndexReason(coverage) if coverage in GOOGLES_ADVICE else IndexReason.OTHER


def advice_on(page: Page) -> Finding | None:
    """The finding under which one page falls."""
    if page.cause in HOLDING or (page.cause in OUR_ADVICE and page.status != IndexState.INDEXED):
        cause = Cause(page.cause)
        return Finding(cause.label, OUR_ADVICE[cause], 1, {"cause": cause.value})
    if page.status == IndexState.NOT_INDEXED:
        code = reason_for(page.coverage)
        return Finding(code.label, GOOGLES_ADVICE[code], 1, {"coverage": code.value})
    return None


def share(counts: IndexCounts) -> float | None:
    """The percentage indexed, of indexable pages whose status is known. It never rounds up."""
    known = counts.indexable_indexed + counts.indexable_not_indexed
    return counts.indexable_indexed * 1000 // known / 10 if known else None


def summaries(sites: Iterable[Site]) -> list[Summary]:
    sites = list(sites)
    hosts = _hosts(Site.objects.filter(pk__in=[site.pk for site in sites]))
    by_site = {(host.account_id, host.host): host for host in hosts}
    days = _recent_days().filter(host__in=[host.pk for host in by_site.values()])
    sums = days.values_list("host").annotate(Sum("gained"), Sum("lost"))
    turns = {host_id: (gained, lost) for host_id, gained, lost in sums}
    found = (by_site.get((site.account_id, site.host), IndexedHost()) for site in sites)
    return [
        Summary(site, host, *turns.get(host.pk, (0, 0)))
        for site, host in zip(sites, found, strict=True)
    ]


def together(sites: QuerySet[Site]) -> tuple[IndexCounts, int, int]:
    """The counts of all these sites, and the pages that they have gained and lost lately."""
    hosts = _hosts(sites)
    sums = hosts.aggregate(*(Sum(name) for name in COUNTS))
    counts = IndexedHost(**{name: sums[f"{name}__sum"] or 0 for name in COUNTS})
    turns = _recent_days().filter(host__in=hosts).aggregate(Sum("gained"), Sum("lost"))
    return counts, turns["gained__sum"] or 0, turns["lost__sum"] or 0


def with_host(sites: QuerySet[Site], name: str, column: str) -> QuerySet[Site]:
    """Annotated with one column of each site's counts."""
    its = IndexedHost.objects.filter(account=OuterRef("account"), host=OuterRef("host"))
    annotated: QuerySet[Any] = sites.annotate(**{name: Subquery(its.values(column))})
    return annotated


def days(host_id: int, first: date, last: date) -> list[Day]:
    """The counts at the end of each day."""
    stored = IndexDay.objects.filter(host_id=host_id)
    changes = {row.day: row for row in stored.filter(day__range=(first, last))}
    counts = stored.filter(day__lt=first).order_by("-day").first() or IndexDay()
    series = []
    for day in (first + timedelta(number) for number in range((last - first).days + 1)):
        counts = changes.get(day, counts)
        series.append(Day(day, counts))
    return series


def first_recent_day() -> date:
    return timezone.now().date() - timedelta(RECENT_DAYS - 1)


def _recent_days() -> QuerySet[IndexDay]:
    return IndexDay.objects.filter(day__gte=first_recent_day())


def _hosts(sites: QuerySet[Site]) -> QuerySet[IndexedHost]:
    ids: QuerySet[Any] = with_host(sites.order_by(), "host_id", "pk")
    return IndexedHost.objects.filter(pk__in=ids.values("host_id"))
