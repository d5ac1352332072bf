"""From accepted to delivered: draining a backlog, the hand-off when idle, and adding workers."""

import json
import queue
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import requests

from benchmarks.bench_api import baseline, drive
from benchmarks.harness import Installation, peak_megabytes, print_table, processes
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import wait_until


class Engine:
    """Plays IndexNow and every customer's site, doing as little as it can while it is timed."""

    def __init__(self, latency: float = 0) -> None:
        self.latency = latency
        self.arrivals: queue.SimpleQueue[float] = queue.SimpleQueue()
        self.received: list[tuple[float, int]] = []
        self.server = StandIn(self.answer)

    def answer(self, call: Any) -> Any:
        if call.method == "GET":
            return Answer(200, call.path.strip("/").removesuffix(".txt"))
        self.arrivals.put(time.monotonic())
        time.sleep(self.latency)
        self.received.append((time.monotonic(), call.body.count(b"/page/")))
        return Answer(200)

    def distinct_urls(self) -> int:
        posts = (call for call in self.server.calls if call.method == "POST")
        return len({url for call in posts for url in call.json["urlList"]})


class Client:
    def __init__(self, installation: Installation, engine: Engine) -> None:
        self.engine = engine
        self.session = requests.Session()
        key = installation.create_account("client")["api_key"]
        self.session.headers["Authorization"] = f"Bearer {key}"
        self.sent = 0

    def submit(self, service: Any, count: int, hosts: int) -> None:
        for start in range(0, count, 1000):
            numbers = range(self.sent + start, self.sent + min(start + 1000, count))
            origin = self.engine.server.origin
            urls = [f"{origin(f'shop-{n % hosts}.example.com')}/page/{n * 7919:x}" for n in numbers]
            response = self.session.post(f"{service.url}/api/v2/submissions", json={"urls": urls})
            response.raise_for_status()
        self.sent += count

    def all_succeeded(self, service: Any) -> bool:
        time.sleep(0.1)
        page = self.session.get(f"{service.url}/api/v2/submissions?status=SUCCESS&per_page=1")
        return bool(page.json()["data"]["pagination"]["total"] == self.sent)


@contextmanager
def set_up(production: bool, latency: float = 0) -> Iterator[tuple[Installation, Client]]:
    engine = Engine(latency)
    with Installation(production=production) as installation, engine.server:
        config = json.dumps({"endpoint": engine.server.url})
        installation.run("add_provider", "indexnow", "--config", config)
        installation.run("set_option", "rate_limit_per_minute", 10**8)
        yield installation, Client(installation, engine)


def drain(
    installation: Installation, client: Client, count: int, hosts: int, workers: int = 1, **env: str
) -> tuple[float, float]:
    """URLs a second from the provider's first call to the last row's end, and peak megabytes."""
    with installation.serving("--only", "web") as web, ExitStack() as stack:
        client.submit(web, count, hosts)
        services = [
            stack.enter_context(installation.serving("--only", "worker", **env))
            for _ in range(workers)
        ]
        stack.enter_context(installation.serving("--only", "beat"))
        started = client.engine.arrivals.get(timeout=60)
        wait_until(lambda: client.all_succeeded(web), 900)
        seconds = time.monotonic() - started
        sent = sum(size for _, size in client.engine.received)
        if not sent == client.engine.distinct_urls() == count:
            raise SystemExit(f"{count} URLs were accepted, but {sent} were sent")
        return count / seconds, max(map(peak_megabytes, [web, *services]))


def backlog(scale: float) -> None:
    with baseline() as theirs:
        accepted = drive(*theirs, "submit:1000", 5)["per_second"] * 1000
    rows = []
    for production, count, hosts in ((True, 10**6, 20), (False, 10**6, 20)):
        count = int(count * scale)
        with set_up(production) as (installation, client):
            rate, megabytes = drain(installation, client, count, hosts)
        figures = [f"{rate:,.0f}", f"{rate / accepted:.2f}x", f"{megabytes:.0f}"]
        rows.append([store_name(production), f"{count:,} on {hosts:,} hosts", *figures])
    title = f"Draining a backlog; the baseline accepts {accepted:,.0f} URLs a second"
    print_table(title, ["Store", "URLs", "URLs /s", "Ratio", "Largest process, MB"], rows)


def idle(scale: float) -> None:
    rows = []
    for production in (True, False):
        with set_up(production) as (installation, client), installation.serving() as service:
            waits = []
            for _ in range(21):
                time.sleep(0.23)
                client.submit(service, 1, 1)
                answered = time.monotonic()
                waits.append((client.engine.arrivals.get(timeout=30) - answered) * 1000)
            time.sleep(1)
            before, seconds = cpu_seconds(service), 15 * scale
            time.sleep(seconds)
            load = (cpu_seconds(service) - before) / seconds
        handoff = [f"{statistics.median(waits[1:]):.0f}", f"{max(waits[1:]):.0f}"]
        rows.append([store_name(production), *handoff, f"{load:.1%}"])
    header = ["Store", "201 to provider, median ms", "Worst, ms", "Idle share of a core"]
    print_table("An idle service", header, rows)


def more_workers(scale: float) -> None:
    rates = []
    for workers in (1, 4):
        with set_up(production=True, latency=0.2) as (installation, client):
            lift_cap = (
                "from providers.models import Provider as P; P.objects.update(max_in_flight=64)"
            )
            installation.run("shell", "-c", lift_cap)
            count = int(300 * workers * scale)
            threads = {"CRAWLME_DELIVERY_THREADS": "4"}
            rates.append(drain(installation, client, count, count, workers, **threads)[0])
    title = "Workers of four threads each, against a provider that answers after 200 ms"
    row = [f"{rates[0]:.1f}", f"{rates[1]:.1f}", f"{rates[1] / rates[0]:.2f}x"]
    print_table(title, ["One worker, calls /s", "Four", "Ratio"], [row])


def cpu_seconds(service: Any) -> float:
    return float(sum(sum(process.cpu_times()[:2]) for process in processes(service)))


def store_name(production: bool) -> str:
    return "PostgreSQL" if production else "Embedded"


def main(scale: float) -> None:
    backlog(scale)
    idle(scale)
    more_workers(scale)
