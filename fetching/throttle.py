"""Requests wait at their host's throttle: for a slot, for Crawl-delay, and through a cooldown."""

import asyncio
import logging
import secrets
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from django.db import Error as DatabaseError

from core.urls import host_of
from fetching import host_shares
from fetching.loop import in_database

logger = logging.getLogger(__name__)

NEGOTIATE_SECONDS = 0.25
FIRST_COOLDOWN_SECONDS = 1.0
LONGEST_OWN_COOLDOWN_SECONDS = 60
LONGEST_ASKED_COOLDOWN_SECONDS = 3600
LONGEST_DELAY_SECONDS = 86400
OPEN_PAGE_PATIENCE_SECONDS = 60


class Postponed(Exception):
    """Ask again at `until`, in seconds since the epoch."""

    def __init__(self, until: float, url: str = "", redirected: bool = False) -> None:
        super().__init__("the host asked us to wait")
        self.until = until
        self.url = url  # What has to wait: the URL asked for, or where its redirects had led.
        self.redirected = redirected


class _Waiter(NamedTuple):
    turn: asyncio.Future[None]
    for_open_page: bool


class HostThrottle:
    def __init__(self, throttles: "Throttles") -> None:
        self.throttles = throttles
        self.slots = 0
        self.slots_until = 0.0
        self.open_requests = 0
        self.delay = 0.0
        self.resume_at = 0.0
        self.cooldown_until = 0.0
        self.next_cooldown = FIRST_COOLDOWN_SECONDS
        self.used = False
        self.listed = False
        self.waiting: deque[_Waiter] = deque()
        self.alarm: asyncio.TimerHandle | None = None

    async def enter(self, for_open_page: bool = False) -> None:
        """What an open page needs goes first, and still goes when the throttles are closed."""
        self.used = True
        turn = asyncio.get_running_loop().create_future()
        ahead = sum(w.for_open_page for w in self.waiting) if for_open_page else len(self.waiting)
        self.waiting.insert(ahead, _Waiter(turn, for_open_page))
        self.admit()
        if not self.listed:
            self.throttles.news.set()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and not turn.exception():
                self.leave()
            raise

    def leave(self) -> None:
        self.open_requests -= 1
        self.admit()

    def admit(self) -> None:
        while self.waiting:
            now = time.time()
            wait = self.resume_at - now
            turn, for_open_page = self.waiting[0]
            if turn.done():
                self.waiting.popleft()
            elif self.throttles.turns_away(wait, for_open_page):
                self.waiting.popleft().turn.set_exception(Postponed(max(now, self.resume_at)))
            elif wait > 0:
                if self.alarm:
                    self.alarm.cancel()
                self.alarm = asyncio.get_running_loop().call_later(wait + 0.001, self.admit)
                return
            elif self.open_requests < self.slots and now < self.slots_until:
                self.open_requests += 1
                if self.delay:
                    self.resume_at = now + self.delay
                self.waiting.popleft().turn.set_result(None)
            else:
                return

    def keep_delay(self, seconds: float) -> None:
        """With a Crawl-delay, one fetcher at a time has the host."""
        if seconds > self.delay:
            self.delay, self.slots = min(seconds, LONGEST_DELAY_SECONDS), 0
            self.throttles.news.set()

    def cool_down(self, asked_seconds: float) -> None:
        """The host is overloaded. Requests that were already open do not double the cooldown."""
        now = time.time()
        if now >= self.cooldown_until:
            self.cooldown_until = now + self.next_cooldown
            self.next_cooldown = min(2 * self.next_cooldown, LONGEST_OWN_COOLDOWN_SECONDS)
        asked_until = now + min(asked_seconds, LONGEST_ASKED_COOLDOWN_SECONDS)
        self.resume_at = max(self.resume_at, self.cooldown_until, asked_until)
        self.throttles.news.set()

    def recover(self) -> None:
        if self.cooldown_until and time.time() >= self.cooldown_until:
            self.cooldown_until, self.next_cooldown = 0, FIRST_COOLDOWN_SECONDS

    def claim(self) -> host_shares.Claim:
        wanted = bool(
            self.open_requests or self.waiting or (self.used and not self.throttles.closed)
        )
        self.used, self.listed = False, wanted
        if not wanted:
            self.slots = 0
        in_use = max(self.slots, self.open_requests)
        return host_shares.Claim(wanted, in_use, bool(self.delay), self.resume_at)

    def accept(self, claim: host_shares.Claim, grant: host_shares.Grant) -> None:
        if claim.one_at_a_time == bool(self.delay):
            self.slots, self.slots_until = grant.slots, grant.until
        self.resume_at = max(self.resume_at, grant.resume_at)
        self.admit()


class Throttles(dict[str, HostThrottle]):
    """One fetcher's throttles by host name, kept in step with those of every other fetcher."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.holder = secrets.token_hex(8)
        self.closed = False
        self.finished = False
        self.news = asyncio.Event()
        self.keeper = asyncio.create_task(self._keep())

    def __missing__(self, host: str) -> HostThrottle:
        throttle = self[host] = HostThrottle(self)
        return throttle

    def turns_away(self, wait: float, for_open_page: bool) -> bool:
        if for_open_page:
            return self.finished or wait > max(self.patience, OPEN_PAGE_PATIENCE_SECONDS)
        return self.closed or wait > self.patience

    def holds_back(self, url: str) -> bool:
        throttle = self.get(host_of(url).removesuffix("."))
        return throttle is not None and bool(throttle.waiting)

    def close(self) -> None:
        self.closed = True
        for throttle in self.values():
            throttle.admit()

    async def give_back(self) -> None:
        self.finished = True
        self.close()
        self.news.set()
        await self.keeper
        await self._negotiate()

    async def _keep(self) -> None:
        try:
            while not self.finished:
                self.news.clear()
                await self._negotiate()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.news.wait(), NEGOTIATE_SECONDS)
        finally:
            self.finished = True
            self.close()

    async def _negotiate(self) -> None:
        claims = {
            host: throttle.claim()
            for host, throttle in self.items()
            if throttle.listed or throttle.waiting
        }
        if not claims:
            return
        try:
            grants = await in_database(host_shares.negotiate, self.holder, claims)
        except DatabaseError as error:
            logger.warning("Fetching pauses, as the database failed: %r", error)
            self.close()
            return
        for host, grant in grants.items():
            throttle = self[host]
            throttle.accept(claims[host], grant)
            if not (throttle.listed or throttle.used or throttle.cooldown_until):
                del self[host]
