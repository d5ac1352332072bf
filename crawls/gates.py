"""Requests wait at their host's gate: for a slot, for Crawl-delay, and while the host rests."""

import asyncio
import logging
import secrets
import time
from collections import deque
from contextlib import suppress

from django.db import Error as DatabaseError

from crawls import hosts
from crawls.loop import in_database

logger = logging.getLogger(__name__)

NEGOTIATE_SECONDS = 0.25
FIRST_REST_SECONDS = 1.0
LONGEST_OWN_REST_SECONDS = 60
LONGEST_ASKED_REST_SECONDS = 3600
LONGEST_DELAY_SECONDS = 86400


class Postponed(Exception):
    """Ask again at `until`, in seconds since the epoch."""

    def __init__(self, until: float, url: str = "") -> None:
        super().__init__("the host asked us to wait")
        self.until = until
        self.url = url  # What has to wait: the URL asked for, or where its redirects had led.


class Gate:
    def __init__(self, gates: "Gates") -> None:
        self.gates = gates
        self.slots = 0
        self.slots_until = 0.0
        self.open_requests = 0
        self.delay = 0.0
        self.resume_at = 0.0
        self.rest_until = 0.0
        self.next_rest = FIRST_REST_SECONDS
        self.used = False
        self.listed = False
        self.waiting: deque[asyncio.Future[None]] = deque()
        self.alarm: asyncio.TimerHandle | None = None

    async def enter(self) -> None:
        self.used = True
        turn = asyncio.get_running_loop().create_future()
        self.waiting.append(turn)
        self.admit()
        if not self.listed:
            self.gates.news.set()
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
            if self.waiting[0].done():
                self.waiting.popleft()
            elif self.gates.closed or wait > self.gates.patience:
                self.waiting.popleft().set_exception(Postponed(max(now, self.resume_at)))
            elif wait > 0:
                if self.alarm:
                    self.alarm.cancel()
                self.alarm = asyncio.get_running_loop().call_later(wait + 0.001, self.admit)
                return
            elif self.open_requests < self.slots and now < self.slots_until:
                self.open_requests += 1
                if self.delay:
                    self.resume_at = now + self.delay
                self.waiting.popleft().set_result(None)
            else:
                return

    def keep_delay(self, seconds: float) -> None:
        """With a Crawl-delay, one fetcher at a time has the host."""
        if seconds > self.delay:
            self.delay, self.slots = min(seconds, LONGEST_DELAY_SECONDS), 0
            self.gates.news.set()

    def rest(self, asked_seconds: float) -> None:
        """The host is overloaded. Requests that were already open do not double the rest again."""
        now = time.time()
        if now >= self.rest_until:
            self.rest_until = now + self.next_rest
            self.next_rest = min(2 * self.next_rest, LONGEST_OWN_REST_SECONDS)
        asked_until = now + min(asked_seconds, LONGEST_ASKED_REST_SECONDS)
        self.resume_at = max(self.resume_at, self.rest_until, asked_until)
        self.gates.news.set()

    def recover(self) -> None:
        if self.rest_until and time.time() >= self.rest_until:
            self.rest_until, self.next_rest = 0, FIRST_REST_SECONDS

    def claim(self) -> hosts.Claim:
        wanted = bool(self.open_requests or self.waiting or (self.used and not self.gates.closed))
        self.used, self.listed = False, wanted
        if not wanted:
            self.slots = 0
        in_use = max(self.slots, self.open_requests)
        return hosts.Claim(wanted, in_use, bool(self.delay), self.resume_at)

    def accept(self, claim: hosts.Claim, grant: hosts.Grant) -> None:
        if claim.one_at_a_time == bool(self.delay):
            self.slots, self.slots_until = grant.slots, grant.until
        self.resume_at = max(self.resume_at, grant.resume_at)
        self.admit()


class Gates(dict[str, Gate]):
    """One fetcher's gates by host name, kept in step with those of every other fetcher."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.holder = secrets.token_hex(8)
        self.closed = False
        self.finished = False
        self.news = asyncio.Event()
        self.keeper = asyncio.create_task(self._keep())

    def __missing__(self, host: str) -> Gate:
        gate = self[host] = Gate(self)
        return gate

    def close(self) -> None:
        self.closed = True
        for gate in self.values():
            gate.admit()

    async def give_back(self) -> None:
        self.close()
        self.finished = True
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
            self.close()

    async def _negotiate(self) -> None:
        claims = {host: gate.claim() for host, gate in self.items() if gate.listed or gate.waiting}
        if not claims:
            return
        try:
            grants = await in_database(hosts.negotiate, self.holder, claims)
        except DatabaseError as error:
            logger.warning("Fetching pauses, as the database failed: %r", error)
            self.close()
            return
        for host, grant in grants.items():
            gate = self[host]
            gate.accept(claims[host], grant)
            if not (gate.listed or gate.used or gate.rest_until):
                del self[host]
