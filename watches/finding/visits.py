"""Fetches pages side by side, and tells a page that fails from a site that is down."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from typing import NamedTuple

from core import options
from core.jobs.leases import Lease
from core.urls import origin_of
from fetching import loop
from fetching.fetcher import Fetcher
from fetching.pages import PageLoader
from fetching.throttle import Postponed
from sites import looking
from sites.looking import Seen
from sites.looks import Look, Outcome
from watches.models import Watch

logger = logging.getLogger(__name__)

STORED_AT_ONCE = 500
AHEAD = 1000
MAX_OPEN = 64
PATIENCE_SECONDS = 60
PULSE_SECONDS = 0.5
FAILURES_IN_A_ROW = 8  # Then the home page says whether the site is down.


class Visit(NamedTuple):
    url: str
    validator: str = ""
    is_first: bool = False
    is_gone: bool = False


# With no `Seen`, the page was not looked at: its site is in `Visits.down`, or asked us to wait.
Done = list[tuple[Visit, Seen | None]]


class Visits:
    """`more` gives further pages, besides those that are open, and `store` takes the results.

    Both are called in a database thread, never at the same time.
    """

    def __init__(
        self,
        lease: Lease[Watch],
        more: Callable[[Collection[str]], list[Visit]],
        store: Callable[[Done], None],
        down: dict[str, str],
    ) -> None:
        self.lease, self.more, self.store = lease, more, store
        self.down = down  # Why, by origin.
        self.ahead: deque[Visit] = deque()
        self.open: set[str] = set()
        self.done: Done = []
        # Failures are kept back until their site is known to answer. An outage breaks no page.
        self.doubted: dict[str, Done] = defaultdict(list)
        self.working = 0
        self.is_over = False

    def run(self) -> None:
        """Until there are no more, or the slice is over."""
        if first := self.more(()):
            width = min(MAX_OPEN, 2 * options.current().crawl_host_concurrency)
            loop.run(self._run(first, width))

    async def _run(self, visits: list[Visit], width: int) -> None:
        self.ripe = asyncio.Event()
        async with (
            Fetcher(patience=PATIENCE_SECONDS) as fetcher,
            PageLoader(fetcher, self.lease.job.account_id, elastic=True) as loader,
        ):
            workers: set[asyncio.Task[None]] = set()
            try:
                while True:
                    self.ahead += visits
                    self.open.update(visit.url for visit in visits)
                    for worker in [worker for worker in workers if worker.done()]:
                        workers.remove(worker)
                        worker.result()
                    while self.working < min(width, len(self.ahead)):
                        self.working += 1
                        workers.add(asyncio.create_task(self._work(loader)))
                    if self.working:
                        await self._until_ripe()
                    elif not (self.done or self._believe_all()):
                        return
                    if self.lease.over():
                        self.is_over = True
                        self.ahead.clear()
                        fetcher.throttles.close()
                    done, self.done = self.done, []
                    self.ripe.clear()
                    visits = await loop.in_database(self._exchange, done)
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)

    async def _until_ripe(self) -> None:
        alarm = asyncio.get_running_loop().call_later(PULSE_SECONDS, self.ripe.set)
        await self.ripe.wait()
        alarm.cancel()

    def _exchange(self, done: Done) -> list[Visit]:
        self.lease.pulse()
        for start in range(0, len(done), STORED_AT_ONCE):
            self.store(done[start : start + STORED_AT_ONCE])
        self.open.difference_update(visit.url for visit, _ in done)
        return [] if self.is_over or len(self.ahead) >= AHEAD else self.more(self.open)

    async def _work(self, loader: PageLoader) -> None:
        try:
            while self.ahead:
                await self._visit(loader, self.ahead.popleft())
                if len(self.done) >= STORED_AT_ONCE:
                    self.ripe.set()
        finally:
            self.working -= 1
            if not self.working:
                self.ripe.set()

    async def _visit(self, loader: PageLoader, visit: Visit) -> None:
        origin = origin_of(visit.url)
        seen = None if origin in self.down else await self._look(loader, visit)
        if seen is None and self.is_over:
            return
        if seen is None and (failures := self.doubted.get(origin)) and (last := failures[-1][1]):
            self._give_up(origin, last.look.problem)  # It fails, and asks us to stay away.
        if seen is None or origin in self.down:
            self.done.append((visit, None))
        elif not seen.look.worth_retrying:
            self.done += [*self.doubted.pop(origin, ()), (visit, seen)]
        else:
            self.doubted[origin].append((visit, seen))
            if not seen.fetched:  # Not even robots.txt could be read.
                self._give_up(origin, seen.look.problem)
            elif len(self.doubted[origin]) == FAILURES_IN_A_ROW:
                home = await self._look(loader, Visit(f"{origin}/"))
                if home is None or home.look.worth_retrying:
                    self._give_up(origin, seen.look.problem)
                else:
                    self.done += self.doubted.pop(origin, ())

    async def _look(self, loader: PageLoader, visit: Visit) -> Seen | None:
        try:
            return await looking.look_at(loader, visit.url, visit.validator)
        except Postponed:
            return None
        except Exception:
            logger.exception("Watch %s could not look at %s", self.lease.job.pk, visit.url)
            return Seen(Look(visit.url, Outcome.UNREAD, problem="checking it failed on our side"))

    def _give_up(self, origin: str, problem: str) -> None:
        if not self.is_over:
            self.down[origin] = problem
            self.done += [(visit, None) for visit, _ in self.doubted.pop(origin, ())]

    def _believe_all(self) -> bool:
        """Too few have failed to make an outage."""
        while self.doubted:
            self.done += self.doubted.popitem()[1]
        return bool(self.done)
