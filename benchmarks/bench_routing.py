"""Routing under load: calls that overlap, a provider that hangs, a backlog, and many sites."""

import json
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from benchmarks.bench_api import compare, funded_keys
from benchmarks.bench_delivery import Client, Engine, set_up
from benchmarks.harness import Installation, print_table
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.google import GoogleApis
from tests.support.providers.indexnow import IndexNowEngine
from tests.support.providers.paid import RapidService, SpeedyIndexService
from tests.support.providers.yandex import YandexWebmaster
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import wait_until

LATENCY = 0.2
CALLS_AT_ONCE = 8  # IndexNow's stated limit.
SITES = 200


@contextmanager
def hanging_provider(installation: Installation) -> Iterator[tuple[StandIn, threading.Event]]:
    """It serves `*.test`, and holds every call until the event is set."""
    released = threading.Event()

    def answer(call: Any) -> Answer:
        released.wait()
        return Answer(500)

    with StandIn(answer) as server:
        set_up = (
            "from providers.models import Provider; from providers.setup import add_provider;"
            "Provider.objects.update(hosts='example.com');"
            f"add_provider('indexnow', {{'endpoint': '{server.url}'}}, hosts='test')"
        )
        installation.run("shell", "-c", set_up)
        try:
            yield server, released
        finally:
            released.set()


def call_rate(client: Client, service: Any, calls: int) -> tuple[float, int]:
    """Calls a second, one for each host, and the most that were open at once."""
    before = len(client.engine.received)
    client.submit(service, calls, calls)
    wait_until(lambda: len(client.engine.received) >= before + calls, 120)
    ends = sorted(moment for moment, _ in client.engine.received[before:])
    starts = [client.engine.arrivals.get() for _ in ends]
    open_calls = (sum(s <= at for s in starts) - sum(e <= at for e in ends) for at in starts)
    return calls / (ends[-1] - min(starts)), max(open_calls)


def overlap_and_hang(scale: float) -> None:
    calls = max(80, int(480 * scale))
    with (
        set_up(production=True, latency=LATENCY) as (installation, client),
        hanging_provider(installation) as (hung, released),
        installation.serving() as service,
    ):
        call_rate(client, service, calls)  # Starts the threads, and finds the key files.
        alone, most = call_rate(client, service, calls)
        stuck = [f"{client.engine.server.origin(f'site-{n}.test')}/a" for n in range(1000)]
        posted = client.session.post(f"{service.url}/api/v2/submissions", json={"urls": stuck})
        posted.raise_for_status()
        wait_until(lambda: len(hung.calls) >= CALLS_AT_ONCE)
        beside, _ = call_rate(client, service, calls)
        released.set()
    ideal = CALLS_AT_ONCE / LATENCY
    print_table(
        f"A provider that answers after 200 ms and allows {CALLS_AT_ONCE} calls at once",
        ["Most at once", "Calls /s", "Of the ideal", "Beside one that hangs", "Slowed by"],
        [
            [
                most,
                f"{alone:.1f}",
                f"{alone / ideal:.0%}",
                f"{beside:.1f}",
                f"{1 - beside / alone:.1%}",
            ]
        ],
    )


def behind_a_backlog(scale: float) -> None:
    count = int(10**6 * scale)
    with (
        set_up(production=True, latency=LATENCY) as (installation, client),
        installation.serving("--only", "web") as web,
    ):
        key = installation.create_account("neighbour")["api_key"]
        client.submit(web, count, 20)
        waits = []
        with installation.serving("--only", "worker"), installation.serving("--only", "beat"):
            client.engine.arrivals.get(timeout=60)
            while sum(size for _, size in client.engine.received) < count:
                waits.append(single_url_wait(client, web, key, len(waits)))
    if not waits:
        raise SystemExit("The backlog was gone before a single URL could be timed")
    print_table(
        f"Another account's single URL, while a backlog of {count:,} drains",
        ["URLs timed", "201 to provider, median ms", "Worst, ms"],
        [[len(waits), f"{statistics.median(waits) * 1000:.0f}", f"{max(waits) * 1000:.0f}"]],
    )


def single_url_wait(client: Client, web: Any, key: str, number: int) -> float:
    engine: Engine = client.engine
    seen = len(engine.server.calls)
    url = f"{engine.server.origin('neighbour.example.com')}/single/{number}"
    client.session.post(
        f"{web.url}/api/v2/submissions",
        json={"urls": [url]},
        headers={"Authorization": f"Bearer {key}"},
    ).raise_for_status()
    answered = time.monotonic()
    while not any(url.encode() in call.body[:500] for call in engine.server.calls[seen:]):
        if time.monotonic() > answered + 60:
            raise SystemExit("A single URL waited for over a minute")
        time.sleep(0.005)
    return time.monotonic() - answered


def api_with_sites(scale: float) -> None:
    origins = [f"https://site-{number}.example.com/" for number in range(SITES)]
    with Installation(production=True) as product, ExitStack() as stack:
        for stand_in in (
            *(engine(*origins) for engine in (GoogleApis, BingWebmaster, YandexWebmaster)),
            *(service() for service in (SpeedyIndexService, RapidService, IndexNowEngine)),
        ):
            stack.enter_context(stand_in)
            product.run("add_provider", stand_in.kind, "--config", json.dumps(stand_in.config))
        keys = funded_keys(product)
        add_sites = (
            "from accounts.models import Account; from providers.sites import add\n"
            "for account in Account.objects.all():\n"
            f"    for url in {origins}: add(account.pk, url, marked_paths=['/jobs/'])"
        )
        product.run("shell", "-c", add_sites)
        compare(product, keys, f"API v2 with six providers and {SITES} sites an account", scale)


def main(scale: float) -> None:
    overlap_and_hang(scale)
    behind_a_backlog(scale)
    api_with_sites(scale)
