"""Routing under load: calls that overlap, a provider that hangs, a backlog, and many sites."""

import json
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from benchmarks.bench_api import ROUNDS, WORK, baseline, drive, funded_keys
from benchmarks.bench_delivery import Client, set_up
from benchmarks.harness import Installation, print_table, refresh_statistics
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
SINGLE_URLS = 8  # Fewer than the share of a paid provider's rate that one account is sure of.


@contextmanager
def hanging_provider(installation: Installation) -> Iterator[tuple[StandIn, threading.Event]]:
    """It serves `*.test`, and holds every call until the event is set."""
    released = threading.Event()

    def answer(call: Any) -> Answer:
        released.wait()
        return Answer(500)

    with StandIn(answer) as server:
        set_up = (
            "from providers.models import Provider;"
            " from providers.connections.setup import add_provider;"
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


class SlowRapid(RapidService):  # type: ignore[misc]
    def answer(self, call: Any) -> Any:
        time.sleep(LATENCY)
        return super().answer(call)


def behind_a_backlog(scale: float) -> None:
    count, rows = int(10**6 * scale), []
    for paid in (False, True):
        with (
            set_up(production=True, latency=LATENCY) as (installation, client),
            installation.serving("--only", "web") as web,
            SlowRapid(balance=10**9) as rapid,
        ):
            if paid:
                installation.run("add_provider", rapid.kind, "--config", json.dumps(rapid.config))
            provider = rapid if paid else client.engine.server
            key = installation.create_account("neighbour")["api_key"]
            client.submit(web, count, 20)
            waits = []
            with installation.serving("--only", "worker"), installation.serving("--only", "beat"):
                for number in range(SINGLE_URLS):
                    wait_for_share(client, rapid, paid, 0.8 * count * number / (SINGLE_URLS - 1))
                    if paid and number == SINGLE_URLS - 1:
                        time.sleep(4)  # Until the backlog has used up all that it may of the rate.
                    waits.append(single_url_wait(client, provider, web, key, number) * 1000)
        name = "Rapid URL Indexer, 100 calls a minute" if paid else "IndexNow"
        rows.append([name, len(waits), f"{statistics.median(waits):.0f}", f"{max(waits):.0f}"])
    print_table(
        f"Another account's single URL, while a backlog of {count:,} drains at 200 ms a call",
        ["Provider", "URLs timed", "201 to provider, median ms", "Worst, ms"],
        rows,
    )


def wait_for_share(client: Client, rapid: SlowRapid, paid: bool, urls: float) -> None:
    def sent() -> int:
        return len(rapid.taken) if paid else sum(size for _, size in client.engine.received)

    wait_until(lambda: sent() > urls, 180, "the backlog to move")


def single_url_wait(client: Client, provider: StandIn, web: Any, key: str, number: int) -> float:
    seen = len(provider.calls)
    url = f"{client.engine.server.origin('neighbour.example.com')}/single/{number}"
    client.session.post(
        f"{web.url}/api/v2/submissions",
        json={"urls": [url]},
        headers={"Authorization": f"Bearer {key}"},
    ).raise_for_status()
    answered = time.monotonic()
    while not any(url.encode() in call.body[:500] for call in provider.calls[seen:]):
        if time.monotonic() > answered + 90:
            raise SystemExit("A single URL waited for over 90 seconds")
        time.sleep(0.005)
    return time.monotonic() - answered


@contextmanager
def web_side(*, with_sites: bool) -> Iterator[tuple[int, list[str]]]:
    """The sites include the hosts that the load driver submits for. No worker runs."""
    origins = [f"https://www.shop-{number}.example.com/" for number in range(SITES)]
    with Installation(production=True) as product, ExitStack() as stack:
        stand_ins = [IndexNowEngine()]
        if with_sites:
            stand_ins += [kind(*origins) for kind in (GoogleApis, BingWebmaster, YandexWebmaster)]
            stand_ins += [SpeedyIndexService(), RapidService()]
        for stand_in in stand_ins:
            stack.enter_context(stand_in)
        keys = funded_keys(product)
        script = (
            "from accounts.models import Account; from providers.connections import setup, sites\n"
            f"for kind, config in {[(each.kind, each.config) for each in stand_ins]}:\n"
            "    setup.add_provider(kind, config)\n"
            "for account in Account.objects.all():\n"
            f"    for url in {origins if with_sites else []}:\n"
            "        sites.add(account.pk, url, marked_paths=['/news/'])"
        )
        product.run("shell", "-c", script)
        with product.serving("--only", "web", "--workers", "2") as service:
            yield service.port, keys


def api_with_sites(scale: float) -> None:
    rows = []
    with (
        baseline() as theirs,
        web_side(with_sites=False) as plain,
        web_side(with_sites=True) as full,
    ):
        sides = [theirs, plain, full]
        for side in sides:
            drive(*side, "submit:37", 0.5)
        for work in WORK:
            refresh_statistics()
            rounds = [[drive(*side, work, scale) for side in sides] for _ in range(ROUNDS)]
            base, without, ours = (
                statistics.median(turn["per_second"] for turn in turns)
                for turns in zip(*rounds, strict=True)
            )
            ratios = [f"{ours / base:.1f}x", f"{without / base:.1f}x"]
            rows.append([work, f"{base:,.0f}", f"{ours:,.0f}", *ratios])
    print_table(
        f"API v2 with six providers and {SITES} sites an account",
        ["Work", "Baseline /s", "CrawlMe /s", "Ratio", "Ratio with one provider and no site"],
        rows,
    )


def main(scale: float) -> None:
    overlap_and_hang(scale)
    behind_a_backlog(scale)
    api_with_sites(scale)
