"""Backlogs of one URL a host, beside plain `requests` making the same two calls with no database.

nginx plays IndexNow and every site. A drain is timed from the first call to the last row's end.
"""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import requests

from benchmarks.bench_delivery import cpu_seconds, store_name
from benchmarks.harness import Installation, nginx, print_table
from tests.support.stores import free_port, wait_until

THREADS, ROUNDS = 8, 3
RULES = r"""
location ~ ^/([\w-]+)\.txt$ {{ access_log {log}; return 200 $1; }}
location = /indexnow {{ access_log {log}; return 200; }}
"""


class StandIn(NamedTuple):
    port: int
    log: Path

    def calls(self, since: int) -> int:
        """To IndexNow, after so many bytes of the log."""
        return self.log.read_bytes()[since:].count(b"POST /indexnow")


class Drain(NamedTuple):
    per_second: float
    cpu_a_host: float
    others_waits: list[float]


class Client:
    def __init__(self, installation: Installation, name: str, stand_in: StandIn) -> None:
        self.name, self.port, self.sent = name, stand_in.port, 0
        self.session = requests.Session()
        key = installation.create_account(name)["api_key"]
        self.session.headers["Authorization"] = f"Bearer {key}"

    def submit(self, service: Any, count: int, **choices: str) -> None:
        for start in range(self.sent, self.sent + count, 1000):
            numbers = range(start, min(start + 1000, self.sent + count))
            urls = [f"http://{self.name}-{n}.example.com:{self.port}/post/{n}" for n in numbers]
            order = {"urls": urls, **choices}
            self.session.post(f"{service.url}/api/v2/submissions", json=order).raise_for_status()
        self.sent += count

    def is_done(self, service: Any) -> bool:
        page = self.session.get(f"{service.url}/api/v2/submissions?status=SUCCESS&per_page=1")
        return bool(page.json()["data"]["pagination"]["total"] == self.sent)


@contextmanager
def standing_in() -> Iterator[StandIn]:
    with tempfile.TemporaryDirectory(prefix="crawlme-wide-") as folder:
        stand_in = StandIn(free_port(), Path(folder) / "calls.log")
        with nginx(Path(folder), stand_in.port, RULES.format(log=stand_in.log)):
            yield stand_in


def peer(stand_in: StandIn, hosts: int) -> float:
    address, key = f"http://127.0.0.1:{stand_in.port}", "0123456789abcdef" * 2

    def announce(number: int) -> None:
        host = f"peer-{number}.example.com"
        if requests.get(f"{address}/{key}.txt", headers={"Host": host}, timeout=4).text != key:
            raise SystemExit("The stand-in gave a wrong key file")
        body = {"host": host, "key": key, "urlList": [f"http://{host}/post/{number}"]}
        requests.post(f"{address}/indexnow", json=body, timeout=30).raise_for_status()

    started = time.monotonic()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(announce, range(hosts)))
    return hosts / (time.monotonic() - started)


def drain(
    service: Any, stand_in: StandIn, client: Client, hosts: int, other: Client | None = None
) -> Drain:
    """The URLs are scheduled for one moment, so that accepting them is not timed."""
    start_at = datetime.now(UTC) + timedelta(seconds=1 + hosts / 4000)
    logged = stand_in.log.stat().st_size
    client.submit(service, hosts, start_at=start_at.isoformat())
    cpu_before = cpu_seconds(service)
    while stand_in.log.stat().st_size == logged:
        time.sleep(0.002)
    started, waits = time.monotonic(), []
    while not client.is_done(service):
        time.sleep(1 if other else 0.05)
        if other:
            other.submit(service, 1)
            accepted = time.monotonic()
            wait_until(lambda: other.is_done(service))
            waits.append(time.monotonic() - accepted)
    seconds, cpu = time.monotonic() - started, cpu_seconds(service) - cpu_before
    if (calls := stand_in.calls(logged)) != hosts + len(waits):
        raise SystemExit(f"{hosts + len(waits)} hosts were accepted, but {calls} calls were made")
    return Drain(hosts / seconds, cpu / hosts, waits)


def measure(stand_in: StandIn, production: bool, scale: float) -> list[str]:
    with Installation(production=production) as installation:
        config = json.dumps({"endpoint": f"http://127.0.0.1:{stand_in.port}"})
        installation.run("add_provider", "indexnow", "--config", config)
        installation.run("set_option", "rate_limit_per_minute", 10**8)
        client, other, sleeper = (Client(installation, name, stand_in) for name in "abc")
        with installation.serving() as service:
            theirs, small = [], []
            for _ in range(ROUNDS):
                theirs.append(peer(stand_in, 1000))
                small.append(drain(service, stand_in, client, 1000))
            large = drain(service, stand_in, client, int(50_000 * scale), other)
            next_month = datetime.now(UTC) + timedelta(days=30)
            sleeper.submit(service, int(200_000 * scale), start_at=next_month.isoformat())
            beside = [drain(service, stand_in, client, 1000) for _ in range(ROUNDS)]
    median = statistics.median
    rate, peer_rate = median(run.per_second for run in small), median(theirs)
    alone, asleep = (median(run.cpu_a_host for run in runs) for runs in (small, beside))
    return [
        f"{peer_rate:,.0f}",
        f"{rate:,.0f}: {rate / peer_rate:.2f}x the peer",
        f"{large.per_second:,.0f}: {large.per_second / rate:.0%} of that",
        f"{median(large.others_waits):.2f} s, {max(large.others_waits):.2f} s",
        f"{alone * 1000:.2f} ms, {asleep * 1000:.2f} ms: {asleep / alone:.2f}x",
    ]


def main(scale: float) -> None:
    labels = [
        f"Plain requests on {THREADS} threads, hosts a second",
        "1,000 hosts, hosts a second",
        f"{50_000 * scale:,.0f} hosts",
        "Another account's URL meanwhile, from 201 to SUCCESS: median, worst",
        f"CPU a host: alone, and with {200_000 * scale:,.0f} hosts asleep",
    ]
    with standing_in() as stand_in:
        columns = [measure(stand_in, production, scale) for production in (True, False)]
    header = ["", store_name(True), store_name(False)]
    print_table("A URL a host", header, list(zip(labels, *columns, strict=True)))
