"""Ninety days of a shop on autopilot, held against what really happened to it.

`SHOP_PRODUCTS=2000` runs it at full size.
"""

import os
import random
from collections import Counter, defaultdict

import pytest
from django.utils import timezone

from sites.models import IndexState
from tests.support.providers.paid import SpeedyIndexService
from tests.support.shop import IN_A_CATEGORY, INDEXED, NOT_INDEXED
from watches.models import Incident

PRODUCTS = int(os.environ.get("SHOP_PRODUCTS", 110))
MIGRATED = max(101, PRODUCTS // 5)  # Enough for a jump.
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
        self.never_indexed = {"/products/0"}
        self.unknown_at_first = {"/products/1", "/products/2"}
        for path in shop.items.keys() - self.never_indexed - self.unknown_at_first:
            google.index[shop.at(path)] = INDEXED

    def is_indexed(self, path):
        return self.google.index.get(self.shop.at(path)) == INDEXED

    def some(self, count):
        live = [p for p, item in self.shop.items.items() if item.listed and "/products/" in p]
        return self.random.sample(live[3:], count)

    def begin_day(self, site):
        self.day += 1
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
        self.withdrawn = {f"/search/{number}" for number in range(max(101, PRODUCTS // 4))}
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

    def migration(self):
        for path in self.some(MIGRATED):
            self.shop.move(path, to := f"/shop{path}")
            self.owed.pop(path, None)
            self.dropped.discard(path)
            self.owed[to] = self.day

    def discontinue(self):
        self.gone = set(self.some(3))
        for path in self.gone:
            self.shop.remove(path)
            self.owed.pop(path, None)

    def judge(self, action, path):
        """Each credit must buy something."""
        self.sends[action, path] += 1
        if action == "delete":
            assert path in self.gone
            return
        assert not self.shop.is_down, (self.day, path)
        assert self.shop.is_indexable(path), (self.day, path)
        assert self.shop.items[path].listed, (self.day, path)
        assert self.owed.pop(path, None) or not self.is_indexed(path), (self.day, path)
        self.crawls[self.day + DAYS_TO_INDEX].append(path)


@pytest.mark.timeout(3600)
def test_ninety_days_of_a_shop(shop, google, offer, owner, monitor, days, request):
    to_google = offer(SpeedyIndexService())
    request.getfixturevalue("indexnow")  # Second in the routing order, for removals.
    story, balance = Story(shop, google, to_google, owner), owner.balance
    site = monitor(budget=3 * PRODUCTS, send_removals=True)
    site.inspect(list(shop.items))

    while story.day < 90:
        story.begin_day(site)
        for action, path in days.run(1):
            story.judge(action, path)
        late = {path: day for path, day in story.owed.items() if story.day - day > LONGEST_WAIT}
        assert not late, story.day

    assert not story.owed
    live = {path for path, item in shop.items.items() if item.listed}
    assert {path for path in live if not story.is_indexed(path)} == story.never_indexed
    assert story.sends["update", "/products/0"] == 4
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
    print(
        f"{len(pages):,} pages, {story.sends.total():,} credits, {shop.statuses.total():,} fetches"
    )
