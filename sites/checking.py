"""Looking at a list of pages for a while, politely and within the tenant's free allowance."""

import asyncio
import logging
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Container, Iterable, Iterator, Sequence

from accounts.free_allowance import fetches
from accounts.free_allowance.storage import StorageFull
from core import options
from core.jobs import tasks
from core.urls import host_of, origin_of
from fetching import loop
from fetching.fetcher import Fetcher, FetchFailed
from fetching.pages import PageLoader
from fetching.throttle import Postponed
from sites import inventory, looking, recording
from sites.looks import Look, Outcome
from sites.models import Source

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 10
SITES_AT_ONCE = 32
REQUESTS_AT_ONCE = 64

# Is given the new looks about twice a second, in a database thread. It says whether to go on.
Take = Callable[[list[Look]], bool]
LookAt = Callable[[PageLoader, str], Awaitable[looking.Seen]]


def look_at_all(
    account_id: int,
    urls: Iterable[str],
    take: Take,
    *,
    finish_open: bool = True,
    look: LookAt = looking.look_at,
    share: fetches.Share = fetches.Share.ALL,
    proved: Container[str] = (),
) -> dict[str, float]:
    """Return the origins that asked us to wait, with until when. Call outside any transaction.

    Once `take` has had enough, the requests that are open are finished, or else dropped.
    Pages on the `proved` hosts are not limited to `share`.
    """
    sites: dict[str, deque[str]] = defaultdict(deque)
    room, shared_room = fetches.left(account_id), fetches.left(account_id, share)
    for url in dict.fromkeys(urls):
        is_shared = host_of(url) not in proved
        if room and (shared_room or not is_shared):
            room, shared_room = room - 1, shared_room - is_shared
            sites[origin_of(url)].append(url)
    if not sites:
        return {}
    tour = _Tour(account_id, sites, look)
    try:
        loop.run(tour.run(take, finish_open))
    finally:
        own = sum(made for origin, made in tour.fetched.items() if host_of(origin) in proved)
        fetches.count(account_id, own)
        fetches.count(account_id, tour.fetched.total() - own, share)
    return tour.postponed


def remember(account_id: int, looks: Sequence[Look]) -> bool:
    """Looks at pages that the customer named. Say whether there was room for the new ones."""
    try:
        inventory.require_room(account_id, [look.url for look in looks])
    except StorageFull:
        recording.looked(account_id, looks)
        return False
    recording.looked(account_id, looks, Source.SUBMISSION)
    return True


class _Tour:
    def __init__(self, account_id: int, sites: dict[str, deque[str]], look: LookAt) -> None:
        self.look_at = look
        self.account_id, self.sites, self.settings = account_id, sites, options.current()
        self.looks: list[Look] = []
        self.postponed: dict[str, float] = {}
        self.fetched: Counter[str] = Counter()  # By origin.
        self.closing = False

    async def run(self, take: Take, finish_open: bool) -> None:
        pulse = min(0.5, self.settings.lease_seconds / 4)
        at_once, origins = min(len(self.sites), SITES_AT_ONCE), iter(self.sites)
        width = min(self.settings.crawl_host_concurrency, REQUESTS_AT_ONCE // at_once)
        async with (
            Fetcher(patience=PATIENCE_SECONDS) as fetcher,
            PageLoader(fetcher, self.account_id) as loader,
        ):
            work = asyncio.gather(*(self._visit(loader, origins, width) for _ in range(at_once)))
            try:
                while not tasks.stopping.is_set():
                    done, _ = await asyncio.wait([work], timeout=pulse)
                    looks, self.looks = self.looks, []
                    self.closing |= not await loop.in_database(self._hand_to, take, looks)
                    if done:
                        work.result()
                    if done or (self.closing and not finish_open):
                        return
                    if self.closing:
                        fetcher.throttles.close()
            finally:
                work.cancel()
                await asyncio.gather(work, return_exceptions=True)

    def _hand_to(self, take: Take, looks: list[Look]) -> bool:
        return take(recording.as_kept(self.account_id, looks))

    async def _visit(self, loader: PageLoader, origins: Iterator[str], width: int) -> None:
        while not self.closing and (origin := next(origins, None)):
            urls = self.sites[origin]
            self.fetched[origin] += 1
            try:
                await loader.fetcher.robots(f"{origin}/")
            except FetchFailed as failure:
                self.looks += (_failed(url, str(failure)) for url in urls)
            except Postponed as postponed:
                self._postpone(origin, postponed)
            else:
                await asyncio.gather(*(self._look(loader, urls) for _ in range(width)))

    async def _look(self, loader: PageLoader, urls: deque[str]) -> None:
        while urls and not self.closing:
            url = urls.popleft()
            self.fetched[origin_of(url)] += 1
            try:
                seen = await self.look_at(loader, url)
            except Postponed as postponed:
                self._postpone(origin_of(url), postponed)
                return
            except Exception:
                logger.exception("A page of account %s could not be checked", self.account_id)
                problem = "checking it failed on our side"
                self.looks.append(Look(url, Outcome.UNREAD, problem=problem, worth_retrying=True))
            else:
                self.looks.append(seen.look)

    def _postpone(self, origin: str, postponed: Postponed) -> None:
        self.postponed[origin] = max(postponed.until, self.postponed.get(origin, 0))


def _failed(url: str, problem: str) -> Look:
    return Look(url, Outcome.FAILED, problem=problem, worth_retrying=True)
