"""Sets aside what a rendered page costs above a plain one, before the page is rendered.

It goes into the crawl's one hold. When the balance is empty, credits that were set aside for plain
pages are used, so a crawl that the balance covers exactly still completes.
"""

import asyncio

from crawls.engine.checkpoints import Saver
from crawls.engine.frontier import Frontier
from fetching.loop import in_database

LARGEST_BLOCK = 200


class Surcharges:
    def __init__(self, saver: Saver, frontier: Frontier) -> None:
        self.saver, self.crawl, self.frontier = saver, saver.crawl, frontier
        self.price = max(0, self.crawl.render_surcharge)
        self.page_price = self.crawl.charge.unit_price if self.price else 0
        self.spent = self.crawl.pages_rendered
        self.rendering: set[int] = set()
        self.asking = asyncio.Lock()

    @property
    def pages_borrowed(self) -> int:
        """How many plain pages' credits go to surcharges."""
        return -(-self._uncovered() // self.page_price) if self.page_price else 0

    async def cover(self, number: int) -> bool:
        """Whether the page can be paid for if it is rendered."""
        if not self.price or number in self.rendering:
            return True
        async with self.asking:
            crawl, frontier = self.crawl, self.frontier
            if self._uncovered(1):
                block = min(frontier.taken + frontier.wanted, self.spent + 1, LARGEST_BLOCK)
                granted = await in_database(self.saver.hold_surcharges, block)
                crawl.surcharges_held += granted
            unused = crawl.pages_held - crawl.pages_billed - frontier.taken
            if self._uncovered(1) > unused * self.page_price:
                return False
            self.rendering.add(number)
            return True

    def end(self, number: int, *, rendered: bool) -> None:
        self.rendering.discard(number)
        self.spent += rendered

    def _uncovered(self, more: int = 0) -> int:
        owed = self.spent + len(self.rendering) + more
        return self.price * max(0, owed - self.crawl.surcharges_held)
