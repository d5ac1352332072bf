"""Submits at five times capacity, and a good key beside a flood of bad ones."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp
import orjson
import uvloop

from benchmarks.harness import Installation, peak_megabytes, print_table

URLS = 1000
FLOOD_CONNECTIONS = 400
Call = Callable[[], Awaitable[None]]


class Caller:
    """Keeps each answer's time, by status. 0 stands for a broken connection."""

    orders = itertools.count()

    def __init__(self, session: aiohttp.ClientSession, key: str) -> None:
        self.session, self.headers = session, {"Authorization": f"Bearer {key}"}
        self.times: dict[int, list[float]] = defaultdict(list)

    async def submit(self) -> None:
        urls = orjson.dumps([f"https://example.com/@/{number}" for number in range(URLS)])
        body = b'{"urls": %s}' % urls.replace(b"@", b"%d" % next(self.orders))
        await self._call("POST", "/api/v2/submissions", body)

    async def balance(self) -> None:
        await self._call("GET", "/api/v2/balance")

    async def _call(self, method: str, path: str, body: bytes | None = None) -> None:
        started, status = time.perf_counter(), 0
        try:
            async with self.session.request(method, path, data=body, headers=self.headers) as reply:
                await reply.read()
                status = reply.status
        except aiohttp.ClientError:
            pass
        self.times[status].append(time.perf_counter() - started)

    def rows(self, name: str, seconds: float) -> list[list[object]]:
        return [
            [name, status, round(len(times) / seconds), _ms(times, 0.5), _ms(times, 0.99)]
            for status, times in sorted(self.times.items())
        ]


def _ms(times: list[float], share: float) -> int:
    return round(1000 * sorted(times)[int(share * len(times))])


async def one_after_another(call: Call, clients: int, seconds: float) -> None:
    async def client(ends: float) -> None:
        while time.monotonic() < ends:
            await call()

    await asyncio.gather(*(client(time.monotonic() + seconds) for _ in range(clients)))


async def at_a_fixed_rate(call: Call, rate: float, seconds: float) -> None:
    started, calls = time.monotonic(), []
    for number in range(int(rate * seconds)):
        await asyncio.sleep(started + number / rate - time.monotonic())
        calls.append(asyncio.ensure_future(call()))
    await asyncio.gather(*calls)


async def measure(url: str, key: str, seconds: float) -> tuple[list[Any], int]:
    """The table's rows, and how many orders were accepted."""
    async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as session:
        before, during, after, good = (Caller(session, key) for _ in range(4))
        bad = Caller(session, "uidx_" + "0" * 48)
        await one_after_another(before.submit, 4, seconds)
        started = time.monotonic()
        await at_a_fixed_rate(during.submit, 5 * len(before.times[201]) / seconds, seconds)
        overloaded_for = time.monotonic() - started
        await one_after_another(after.submit, 4, seconds)
        await asyncio.gather(
            one_after_another(bad.balance, FLOOD_CONNECTIONS, seconds),
            one_after_another(good.balance, 4, seconds),
        )
    rows = [
        *before.rows("Submit 1,000, four clients", seconds),
        *during.rows("Offered five times that", overloaded_for),
        *after.rows("Four clients again", seconds),
        *bad.rows(f"Bad keys on {FLOOD_CONNECTIONS} connections", seconds),
        *good.rows("A good key beside them", seconds),
    ]
    return rows, sum(len(caller.times[201]) for caller in (before, during, after))


def main(scale: float) -> None:
    for production in (True, False):
        with Installation(production=production) as installation:
            key = installation.create_account("load", "--sandbox")["api_key"]
            installation.run("set_option", "rate_limit_per_minute", 10**9)
            with installation.serving("--only", "web") as service:
                rows, accepted = uvloop.run(measure(service.url, key, max(3, 12 * scale)))
                peak = peak_megabytes(service)
            count = "print(Batch.objects.count())"
            charged = int(installation.run("shell", "-v0", "-c", count))
        print_table(
            f"{'PostgreSQL' if production else 'Embedded'}, one web process, peak {peak:.0f} MB;"
            f" {accepted:,} orders accepted, {charged:,} charged",
            ["Load", "Status", "A second", "Median ms", "p99 ms"],
            rows,
        )
