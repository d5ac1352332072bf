"""Which pages a site's monitoring follows: those that are listed, linked to, sent or shown.

A page is followed once it has a `look_at`. Until then it is new, whoever else has met it.
"""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping
from datetime import datetime, timedelta
from functools import cached_property

from django.db.models import Q, Sum
from django.utils import timezone

from core.db import sql
from core.db.fields import to_seconds
from core.jobs.leases import Lease
from core.jobs.purging import in_pieces
from core.urls import host_of
from crawls.engine import machinery, scope
from sites import inventory, lists, page_rows, recording
from sites.models import Page, Source
from watches.finding import schedule
from watches.finding.memory import Sighting, lastmod
from watches.models import LinkCount, Round, Stage, Waiting, Watch, WatchedUrl
from watches.queue import entries, news

TRIAL_PAGES = 300  # For a sandbox account with no proof of the site.
# Links add pages until the site has so many, or twice what its sitemaps list. Filters are endless.
LINKED_PAGES = 50_000
COUNT_LINKS_EVERY = timedelta(days=30)
REMEMBERED_LINKS = 200_000


def _is_owed(entry: WatchedUrl) -> bool:
    return bool(entry.waiting) and entry.stage != Stage.DISMISSED


class SitePages:
    def __init__(self, lease: Lease[Watch], round: Round, host: str, *, on_trial: bool) -> None:
        self.lease, self.watch, self.round, self.host = lease, lease.job, round, host
        self.on_trial, self.account_id = on_trial, self.watch.account_id
        self.rules = news.Rules(self.watch)
        self.warnings: dict[str, str] = {}  # By what they are about.
        self._met: set[str] = set()
        self._linked: Counter[str] = Counter()

    @cached_property
    def followed(self) -> int:
        return schedule.planned(self.watch).count()

    @cached_property
    def link_limit(self) -> int:
        listed = self.watch.sitemaps.aggregate(pages=Sum("pages", default=0))["pages"]
        return TRIAL_PAGES if self.on_trial else max(LINKED_PAGES, 2 * int(listed))

    def take(
        self, found: dict[int, Sighting], stayed: Container[str], *, baseline: bool, in_feed: bool
    ) -> bool:
        """What a sitemap lists. Say whether there was room for it all."""
        dates = {url: lastmod(span) for url, span in found.values() if self._is_own(url)}
        if len(dates) < len(found):
            example = next(url for url, _ in found.values() if url not in dates)
            self.warnings["hosts"] = (
                f"Its sitemaps list pages on other hosts, such as {example[:200]}."
                " Add each host as a site of its own to monitor those."
            )
        if in_feed:
            self._follow_links(dates, baseline=baseline)
            return True
        known = page_rows.peek(self.account_id, dates, "look_at", "in_sitemap", "lastmod")
        unfollowed = [url for url in dates if url not in known or known[url][0] is None]
        new = self._within(unfollowed, TRIAL_PAGES if self.on_trial else inventory.MAX_PAGES)
        others = [
            url
            for url, (look_at, *listing) in known.items()
            if look_at is not None
            and (listing != [True, to_seconds(dates[url])] or url not in stayed)
        ]
        if new or others:
            with self.lease.transaction():
                self._list({url: dates[url] for url in (*new, *others)}, new, others, baseline)
        return len(new) == len(unfollowed)

    def start_at(self, home: str) -> None:
        """Every round looks at the home page, and now and then all links are counted anew."""
        watch, counted_at = self.watch, self.watch.links_counted_at
        if not watch.counting_links and not (
            counted_at and counted_at > timezone.now() - COUNT_LINKS_EVERY
        ):
            self._forget_counts()
            schedule.bring_forward(self.lease, schedule.FIRST, inventory.MAX_PAGES)
            self.lease.renew(counting_links=True)
            watch.counting_links = True

        def change(page: Page) -> None:
            page.look_at = min(page.look_at or schedule.FIRST, schedule.EARLY)

        with self.lease.transaction():
            inventory.edit(self.account_id, [home], change, met=Source.LINK)

    def adopt_strays(self, home: str) -> bool:
        """Follow pages known only from search data or a submission. Say whether there were any.

        Links go first. A page that was only inspected, or was withdrawn, may be meant to stay out.
        """
        watch = self.watch
        if schedule.planned(watch).filter(look_at__lte=schedule.FIRST).exists():
            return False
        unlisted = lists.groups(watch.host_id).filter(in_sitemap=False).values("pk")
        strays = Page.objects.filter(
            Q(shown_at__isnull=False) | Q(sent_at__isnull=False),
            group__in=unlisted,
            look_at=None,
            removal_sent_at=None,
        )
        urls = [
            url
            for url in strays.order_by("-impressions", "pk").values_list("url", flat=True)
            if url.startswith(home) and self._is_worth_following(url, home)
        ]
        if not (urls and (urls := self._within(urls, self.link_limit))):
            return False
        # Where links have been read, one that led to it would have been followed.
        (home_inlinks,) = page_rows.peek(self.account_id, [home], "inlinks").get(home, (None,))
        is_orphan = watch.surveyed and home_inlinks is not None

        def change(page: Page) -> None:
            page.look_at = schedule.FIRST
            if is_orphan and page.inlinks is None:
                page.inlinks = 0

        for start in range(0, len(urls), inventory.AT_ONCE):
            with self.lease.transaction():
                inventory.edit(self.account_id, urls[start : start + inventory.AT_ONCE], change)
            self.lease.pulse()
        return True

    def take_links(self, links: Mapping[str, Collection[str]], counted: Container[str]) -> None:
        """By the page that holds them. Those of a `counted` page add to their targets' count."""
        if len(self._met) > REMEMBERED_LINKS:
            self._met.clear()
        fresh = []
        for holder, its in links.items():
            targets = set(its)
            targets.discard(holder)
            if self.watch.counting_links:
                self._linked.update(targets if holder in counted else dict.fromkeys(targets, 0))
            if unmet := targets - self._met:
                self._met |= unmet
                fresh += [url for url in sorted(unmet) if self._is_worth_following(url, holder)]
        self._follow_links(fresh, baseline=not self.watch.surveyed)
        if len(self._linked) > REMEMBERED_LINKS:
            self.save_counts()

    def save_counts(self) -> None:
        linked = {
            page_rows.digest(self.account_id, url): count
            for url, count in self._linked.items()
            if self._is_own(url)
        }
        self._linked.clear()
        if not linked:
            return
        table, values = sql.table(
            digest=("bigint", list(linked)), pages=("bigint", list(linked.values()))
        )
        with self.lease.transaction():
            sql.write(
                "INSERT INTO watches_linkcount AS old (watch_id, digest, pages)"
                f" SELECT %s, digest, pages FROM {table} AS t WHERE true"
                " ON CONFLICT (watch_id, digest) DO UPDATE SET pages = old.pages + excluded.pages",
                [self.watch.pk, *values],
            )

    def finish_count(self, home: str) -> None:
        """Once every page has been read."""
        watch, planned = self.watch, schedule.planned(self.watch)
        if not watch.counting_links or planned.filter(look_at__lte=schedule.FIRST).exists():
            return
        # Where no link could be read, as behind a firewall, no page is known to lack one.
        counts = LinkCount.objects.filter(watch=watch)
        if counts.exists():
            self._store_counts(home)
        surveyed = watch.surveyed or self.followed < self.link_limit
        self.lease.renew(counting_links=False, links_counted_at=timezone.now(), surveyed=surveyed)
        watch.counting_links, watch.surveyed = False, surveyed
        self._forget_counts()

    def _store_counts(self, home: str) -> None:
        groups = sql.fetch_all(
            "SELECT id FROM sites_pagegroup WHERE host_id = %s AND pages > 0", [self.watch.host_id]
        )
        for (group_id,) in groups:
            after = 0
            while rows := sql.fetch_all(
                "SELECT id, url, inlinks, look_at, (SELECT pages FROM watches_linkcount c"
                "  WHERE watch_id = %s AND c.digest = p.digest)"
                " FROM sites_page p WHERE group_id = %s AND id > %s ORDER BY id LIMIT 2000",
                [self.watch.pk, group_id, after],
            ):
                after = rows[-1][0]
                found = {
                    url: count
                    for _, url, stored, look_at, linking in rows
                    if (count := max(linking or 0, linking is not None or url == home)) != stored
                    and (look_at or count)
                }
                with self.lease.transaction():
                    recording.inlinks(self.account_id, {url: int(n) for url, n in found.items()})

    def restart_count(self) -> None:
        """After a crash, which has lost the links of pages that are noted as read."""
        self.lease.renew(counting_links=False, links_counted_at=None)
        self.watch.counting_links, self.watch.links_counted_at = False, None

    def _forget_counts(self) -> None:
        for _ in in_pieces(LinkCount.objects.filter(watch=self.watch)):
            self.lease.renew()

    def _is_own(self, url: str) -> bool:
        return host_of(url) == self.host

    def _is_worth_following(self, url: str, holder: str) -> bool:
        return (
            self._is_own(url)
            and (not scope.is_file(url) or url.lower().partition("?")[0].endswith(".pdf"))
            and not (machinery.is_machinery(url, holder) or scope.is_trap(url, holder))
        )

    def _within(self, urls: list[str], limit: int) -> list[str]:
        if not urls:
            return urls
        taken = urls[: max(0, limit - self.followed)]
        self.followed += len(taken)
        if len(taken) < len(urls):
            self.warnings["limit"] = (
                f"Without proof of the site, a sandbox account follows {limit:,} pages."
                if self.on_trial
                else f"{limit:,} pages are followed, which is the limit. Others were left alone."
            )
        return taken

    def _list(
        self, dates: dict[str, datetime | None], new: list[str], others: list[str], baseline: bool
    ) -> None:
        moved = set()

        def change(page: Page) -> None:
            date = dates[page.url]
            if page.look_at is None:
                page.look_at = schedule.FIRST if baseline else schedule.URGENT
            elif not baseline and date and page.lastmod and date > page.lastmod:
                moved.add(page.url)
            if page.url in moved or (page.gone and not page.in_sitemap):
                page.look_at = min(page.look_at, schedule.sooner(page.look_at))
            page.in_sitemap, page.lastmod = True, date

        changes = inventory.edit(self.account_id, dates, change, met=Source.SITEMAP)
        self.rules.counts["moved"] += len(moved)
        self._welcome(new, baseline)
        with entries.editing(self.watch, others) as rows:
            for entry in rows.values():
                if entry.waiting and entry.stage == Stage.WITHDRAWN:
                    entries.put(entry, Stage.FOUND)
            for page in (change.page for change in changes if change.page.url in moved):
                believed = not news.can_compare(page) and self.rules.covers(page.url)
                if believed and not _is_owed(rows.of(page.url)):
                    self.rules.queue(rows[page.url], Waiting.DATED, page)

    def _follow_links(self, urls: Iterable[str], *, baseline: bool) -> None:
        urls = list(urls)
        known = page_rows.peek(self.account_id, urls, "look_at", "inlinks")
        unfollowed = [url for url in urls if url not in known or known[url][0] is None]
        new = self._within(unfollowed, self.link_limit) if unfollowed else []
        relinked = [url for url, (_, inlinks) in known.items() if inlinks == 0]

        def change(page: Page) -> None:
            page.look_at = page.look_at or (schedule.FIRST if baseline else schedule.URGENT)
            if page.inlinks == 0:
                page.inlinks = 1

        if new or relinked:
            with self.lease.transaction():
                inventory.edit(self.account_id, [*new, *relinked], change, met=Source.LINK)
                self._welcome(new, baseline)

    def _welcome(self, urls: list[str], baseline: bool) -> None:
        self.rules.counts["baseline" if baseline else "new"] += len(urls)
        self.rules.report_to(self.round)
        if not baseline and (covered := list(filter(self.rules.covers, urls))):
            with entries.editing(self.watch, covered) as rows:
                for url in covered:
                    self.rules.queue(rows.of(url), Waiting.NEW, None)
