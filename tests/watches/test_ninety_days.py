"""Ninety days of a shop on autopilot, held against what really happened to it.

`SHOP_PRODUCTS=2000` runs it at full size.
"""

import os
import random
from collections import Counter, defaultdict
from datetime import timedelta

import pytest
from django.utils import timezone

from core import periods
from sites.models import IndexState, Site
from tests.support.pages import signed_in, text_of
from tests.support.providers.paid import SpeedyIndexService
from tests.support.shop import IN_A_CATEGORY, INDEXED, NOT_INDEXED
from watches.models import Incident
from watches.queue import jumps
from watches.telling import bulletins

PRODUCTS = int(os.environ.get("SHOP_PRODUCTS", 40))
NEVER_A_JUMP = min(jumps.NEVER_A_JUMP, PRODUCTS // 3)  # In scale with a small shop.
MIGRATED = max(NEVER_A_JUMP + 1, PRODUCTS // 5)
NOINDEX = '<meta name="robots" content="noindex">'
DAYS_TO_INDEX = 1
LONGEST_WAIT = 4  # In days, from a change to its send, with an outage or a jump in between.


class Story:
    """What the shop's owner and Google do. `owed` has the day since which a page needs sending."""

    def __init__(self, shop, google, to_google, owner):
        self.shop, self.google, self.to_google, self.owner = shop, google, to_google, owner
        self.random, self.day = random.Random(1), 0
        self.owed, self.crawls, self.sends = {}, defaultdict(list), Counter()
        self.dropped, self.gone, self.withdrawn = set(), set(), set()
        for number in range(PRODUCTS):
            shop.add(f"/products/{number}", f"/categories/{number // IN_A_CATEGORY}")
        self.told, self.months = {}, defaultdict(lambda: defaultdict(set))
        self.spent, self.inspect, google.inspect = Counter(), google.inspect, self.answer_inspection
        self.never_indexed = {"/products/0"}
        self.unknown_at_first = {"/products/1", "/products/2"}
        for path in shop.items.keys() - self.never_indexed - self.unknown_at_first:
            google.index[shop.at(path)] = INDEXED

    def note(self, figure, paths):
        self.months[periods.start("month").date()][figure].update(paths)

    def answer_inspection(self, inspectionUrl, **more):
        """A report can only know what Google has said."""
        path = inspectionUrl.removeprefix(self.shop.at(""))
        before, self.told[path] = self.told.get(path), self.is_indexed(path)
        if before not in (None, self.told[path]):
            self.note("lost" if before else "gained", [path])
        return self.inspect(inspectionUrl, **more)

    def is_indexed(self, path):
        return self.google.index.get(self.shop.at(path)) == INDEXED

    def some(self, count):
        live = [p for p, item in self.shop.items.items() if item.listed and "/products/" in p]
        return self.random.sample(live[3:], count)

    def begin_day(self, site):
        self.day += 1
        self.google.inspected.clear()
        for path in self.crawls.pop(self.day, ()):
            if self.shop.is_indexable(path) and path not in self.never_indexed:
                self.google.index[self.shop.at(path)] = INDEXED
        if self.day % 5 == 0 and self.day <= 85:
            self.ordinary_edits()
        events = {
            12: self.deploy,
            18: self.pages_drop_out,
            22: self.flood,
            24: self.end_flood,
            31: self.accidental_noindex,
            33: self.end_noindex,
            46: self.migration,
            48: lambda: self.owner.post(f"{site.path}/autopilot/jump"),
            59: lambda: setattr(self.shop, "is_down", True),
            61: lambda: setattr(self.shop, "is_down", False),
            71: self.discontinue,
        }
        events.get(self.day, lambda: None)()

    def ordinary_edits(self):
        for number, path in enumerate(self.some(max(2, PRODUCTS // 100))):
            self.shop.edit(path, dated=number % 2 == 0)
            self.owed.setdefault(path, self.day)
        self.shop.add(path := f"/products/new-{self.day}", "/categories/0")
        self.owed[path] = self.day

    def deploy(self):
        for item in self.shop.items.values():
            item.lastmod = timezone.now().isoformat()

    def pages_drop_out(self):
        for path in self.some(max(3, PRODUCTS // 50)):
            self.google.index[self.shop.at(path)] = NOT_INDEXED
            self.dropped.add(path)

    def flood(self):
        self.withdrawn = {
            f"/search/{number}" for number in range(max(NEVER_A_JUMP + 1, PRODUCTS // 4))
        }
        for path in self.withdrawn:
            self.shop.add(path, "")

    def end_flood(self):
        for path in self.withdrawn:
            self.shop.items[path].listed = False

    def accidental_noindex(self):
        self.shop.head = NOINDEX
        self.pages_drop_out()

    def end_noindex(self):
        self.shop.head = ""
        self.note("fixed", self.shop.items)

    def migration(self):
        for path in self.some(MIGRATED):
            self.shop.move(path, to := f"/shop{path}")
            self.owed.pop(path, None)
            self.owed[to] = self.day

    def discontinue(self):
        self.gone = set(self.some(3))
        for path in self.gone:
            self.shop.remove(path)
            self.owed.pop(path, None)

    def judge(self, action, path):
        """Each credit must buy something."""
        self.sends[action, path] += 1
        self.spent[periods.start("month").date()] += 1
        if action == "delete":
            assert path in self.gone
            return
        assert not self.shop.is_down, (self.day, path)
        assert self.shop.is_indexable(path), (self.day, path)
        assert self.shop.items[path].listed, (self.day, path)
        assert self.owed.pop(path, None) or not self.is_indexed(path), (self.day, path)
        self.note("sent", [path])
        self.crawls[self.day + DAYS_TO_INDEX].append(path)


@pytest.mark.once
@pytest.mark.timeout(3600)
def test_ninety_days_of_a_shop(shop, google, offer, owner, monitor, days, request, monkeypatch):
    monkeypatch.setattr(jumps, "NEVER_A_JUMP", NEVER_A_JUMP)
    to_google = offer(SpeedyIndexService())
    request.getfixturevalue("indexnow")  # Second in the routing order, for removals.
    start = periods.end("month") + timedelta(minutes=1)
    days.clock.move_to(start)
    story, balance = Story(shop, google, to_google, owner), owner.balance
    site = monitor(budget=3 * PRODUCTS, send_removals=True)
    site.inspect(list(shop.items))
    bulletins.upkeep()
    banners = {23: "wait for your word", 32: "marked noindex", 47: "wait for your word"}
    banners |= {60: "The site does not answer"}

    def page():
        return text_of(signed_in(owner.account).get(f"/{site.path}"))

    while story.day < 90:
        story.begin_day(site)
        for action, path in days.run(1):
            story.judge(action, path)
        late = {path: day for path, day in story.owed.items() if story.day - day > LONGEST_WAIT}
        assert not late, story.day
        if story.day in banners:
            assert banners[story.day] in page(), story.day
    assert days.run(3) == []  # Until the third month's report is made.

    assert not story.owed
    live = {path for path, item in shop.items.items() if item.listed}
    assert {path for path in live if not story.is_indexed(path)} == story.never_indexed
    assert story.sends["update", "/products/0"] == 3 + 4  # Its tries begin anew after the noindex.
    assert {path for action, path in story.sends if action == "delete"} == story.gone
    assert balance - owner.balance == story.sends.total()
    assert max(story.sends["delete", path] for path in story.gone) == 1

    pages = site.pages
    assert {path for path, page in pages.items() if page.in_sitemap} == live
    assert Counter(site.causes.values()) == {"redirected": MIGRATED, "broken": len(story.gone)}
    assert {path for path in live if pages[path].status != IndexState.INDEXED} == {"/products/0"}
    incidents = Incident.objects.order_by("pk").values_list("kind", "ending")
    assert list(incidents) == [
        ("jump", "over"),
        ("noindex", "over"),
        ("jump", "released"),
        ("down", "over"),
    ]

    indexable = [path for path in shop.items if shop.is_indexable(path)]
    indexed = sum(map(story.is_indexed, indexable))
    assert f"{indexed:,} of the {len(indexable):,} indexable pages whose status" in page()
    assert not any(banner in page() for banner in set(banners.values()))
    check_alerts(story, Site.objects.get(), start)
    check_reports(story, Site.objects.get())
    print(
        f"{len(pages):,} pages, {story.sends.total():,} credits, {shop.statuses.total():,} fetches"
    )


def check_alerts(story, site, start):
    alerts = list(site.alerts.order_by("pk"))
    told = [((a.created_at - start).days + 1, a.subject) for a in alerts if a.subject != "lost"]
    assert told == [
        (22, "jump"),
        (31, "trouble"),
        (33, "recovered"),
        (46, "jump"),
        (59, "trouble"),
        (61, "recovered"),
    ]
    lost = [path for month in story.months.values() for path in month["lost"]]
    assert lost
    assert set(lost) <= story.dropped
    counts = [int(alert.message.split()[0]) for alert in alerts if alert.subject == "lost"]
    assert sum(counts) == len(lost)


def check_reports(story, site):
    reports = {report.month: report.figures for report in site.reports.all()}
    assert len(reports) == 3
    for month, figures in reports.items():
        names = ("gained", "lost", "fixed", "sent")
        expected = {name: len(story.months[month][name]) for name in names}
        assert {name: figures[name] for name in names} == expected, month
        assert figures["spent"] == 100 * story.spent[month]
        assert 0 < figures["indexed_afterwards"] <= figures["sent"]
