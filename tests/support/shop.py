"""A shop whose pages change as a test says, and the days that pass over it."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from zlib import crc32

from django.db.models import Min
from django.utils import timezone
from django.utils.encoding import force_bytes

from core.jobs import runner
from sites.models import IndexedHost
from submissions.models import Submission
from tests.support import dispatch
from tests.support.sitemaps.documents import index, urlset
from tests.support.stand_in import Answer, StandIn
from watches import resuming
from watches.models import Watch

HOST = "shop.example.com"
IN_A_CATEGORY = 50
INDEXED = {"verdict": "PASS", "coverageState": "Submitted and indexed"}
NOT_INDEXED = {"verdict": "NEUTRAL", "coverageState": "Crawled - currently not indexed"}
SHORTEST_STEP = timedelta(minutes=10)


@dataclass
class Item:
    text: str
    links: list = field(default_factory=list)
    lastmod: str = "2024-03-01"
    listed: bool = True
    status: int = 200
    moved_to: str = ""
    head: str = ""


class Shop(StandIn):
    """`items` are its pages, by path. `files` are answered in their place."""

    def __init__(self, products=0, key=""):
        super().__init__()
        self.items, self.files = {"/": Item("our shop")}, {f"/{key}.txt": Answer(200, key)}
        self.robots, self.head, self.is_down = "Sitemap: /sitemap.xml", "", False
        self.statuses = Counter()
        for number in range(products):
            self.add(f"/products/{number}", f"/categories/{number // IN_A_CATEGORY}")

    def at(self, path):
        return self.origin(HOST) + path

    def add(self, path, holder="/", **facts):
        if holder and holder not in self.items:
            self.add(holder)
        self.items[path] = Item(f"the item {_in_letters(path)}", **facts)
        if holder:
            self.items[holder].links.append(path)

    def edit(self, path, *, dated=True):
        self.items[path].text += " and more"
        if dated:
            self.items[path].lastmod = timezone.now().isoformat()

    def move(self, path, to):
        self.items[to] = Item(self.items[path].text, self.items[path].links)
        self.items[path] = Item("", listed=False, moved_to=to)
        for item in self.items.values():
            if path in item.links:
                item.links[item.links.index(path)] = to

    def remove(self, path):
        self.items[path].status, self.items[path].listed = 404, False

    def is_indexable(self, path):
        item = self.items.get(path)
        return bool(item and item.status == 200 and not (item.moved_to or item.head or self.head))

    def answer(self, call):
        self.calls.clear()  # There would be too many to keep.
        answer = Answer(502) if self.is_down else self._content(call.handler.path)
        if answer.status == 200:
            tag = f'"{crc32(force_bytes(answer.body))}"'
            unchanged = call.headers["If-None-Match"] == tag
            answer = (
                Answer(304)
                if unchanged
                else Answer(200, answer.body, answer.headers | {"ETag": tag})
            )
        self.statuses[answer.status] += 1
        return answer

    def _content(self, path):
        if path in self.files:
            return self.files[path]
        if path == "/robots.txt":
            return Answer(200, self.robots)
        if path == "/sitemap.xml":
            return Answer(200, index(self.at("/pages.xml")))
        if path == "/pages.xml":
            listed = ((self.at(p), item.lastmod) for p, item in self.items.items() if item.listed)
            return Answer(200, urlset(*listed))
        item = self.items.get(path, Item("", status=404))
        if item.moved_to:
            return Answer(301, "", {"Location": self.at(item.moved_to)})
        links = "".join(f'<a href="{link}">More</a>' for link in ("/", *item.links))
        head = f"<title>Shop</title>{self.head}{item.head}"
        body = f"{head}<nav>{links}</nav><main><p>All about {item.text}.</p></main>"
        return Answer(item.status, body, {"Content-Type": "text/html"})


def _in_letters(path):
    return path.translate(str.maketrans("0123456789/", "abcdefghij "))


class Days:
    """Runs all background work in this process, moving the clock from each job to the next."""

    def __init__(self, clock, shop):
        self.clock, self.shop, self.last_row = clock, shop, 0

    def work(self):
        """Do all that is due now. Return what has been submitted, as pairs of action and path."""
        for _ in range(2):  # One job makes work for another.
            resuming.resume()
            for kind in runner.KINDS.values():
                if kind.account and kind.due().exists():
                    kind.run_due()
            dispatch.work()
        rows = Submission.objects.filter(pk__gt=self.last_row).order_by("pk")
        found = list(rows.values_list("pk", "batch__action", "url"))
        self.last_row = found[-1][0] if found else self.last_row
        return [(action, url.removeprefix(self.shop.at(""))) for _, action, url in found]

    def run(self, days=1):
        end, sent = timezone.now() + timedelta(days), self.work()
        while timezone.now() < end:
            self.clock.move_to(min(end, max(self._next_due(end), timezone.now() + SHORTEST_STEP)))
            sent += self.work() if timezone.now() < end else []
        return sent

    def updates(self, days=1):
        return [path for action, path in self.run(days) if action == "update"]

    def _next_due(self, end):
        hosts = IndexedHost.objects.exclude(next_at=None).values_list("next_at", "paused_until")
        watches = Watch.objects.aggregate(at=Min("due_at"))["at"]
        return min(filter(None, [end, watches, dispatch.next_due(), *map(max, hosts)]))
