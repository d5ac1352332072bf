"""A CSV of 1,000,000 URLs from upload to queued, beside posting the same URLs to the API.

Each run has a new installation and the whole service. Deliveries to the sandbox go on meanwhile
in both, as does another account that submits one URL ten times a second.
"""

import json
import os
import random
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import requests

from benchmarks.harness import Installation, peak_megabytes, print_table

WORDS = ("blog", "products", "collections", "news", "guides", "café", "2026", "how-to")
CLIENTS = 4


class Client:
    def __init__(self, url: str, key: str) -> None:
        self.url, self.key = url, key
        self.session = requests.Session()
        self.session.headers["Authorization"] = f"Bearer {key}"

    def call(self, path: str, body: bytes | None = None) -> Any:
        method = "GET" if body is None else "POST"
        answer = self.session.request(method, f"{self.url}/api/v2/{path}", data=body, timeout=120)
        answer.raise_for_status()
        return answer.json()["data"]

    def wait(self, path: str, *passing: str) -> Any:
        while (job := self.call(path))["status"] in passing:
            time.sleep(0.1)
        return job


class Run(NamedTuple):
    seconds: float
    megabytes: float
    waits: list[float]


def make_urls(count: int) -> list[str]:
    rng = random.Random(1)
    return [
        f"https://www.shop-{rng.randrange(20)}.example.com/{rng.choice(WORDS)}/"
        f"{rng.choice(WORDS)}-{rng.getrandbits(48):x}-{number}"
        for number in range(count)
    ]


def by_import(urls: list[str]) -> Callable[[Client], None]:
    content = "".join(
        ["URL,Last crawled,Clicks\n", *(f"{u},2026-03-01,12\n" for u in urls)]
    ).encode()

    def send(client: Client) -> None:
        path = f"imports/{client.call('imports?filename=export.csv', content)['id']}"
        client.wait(path, "READING")
        client.call(f"{path}/confirm", b"")
        progress = client.wait(path, "QUEUEING")["progress"]
        if progress["total"] - progress["skipped"] - progress["cancelled"] != len(urls):
            raise SystemExit(f"Not every URL was queued: {progress}")

    return send


def by_posting(urls: list[str], clients: int) -> Callable[[Client], None]:
    bodies = [json.dumps({"urls": urls[n : n + 1000]}).encode() for n in range(0, len(urls), 1000)]

    def send(client: Client) -> None:
        def post_share(first: int) -> None:
            own = Client(client.url, client.key)
            for body in bodies[first::clients]:
                own.call("submissions", body)

        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(post_share, range(clients)))

    return send


@contextmanager
def bystander(client: Client) -> Iterator[list[float]]:
    waits: list[float] = []
    done = threading.Event()

    def submit_now_and_then() -> None:
        while not done.wait(0.1) or not waits:
            started = time.perf_counter()
            client.call("submissions", b'{"urls": ["https://other.example/%d"]}' % len(waits))
            waits.append(time.perf_counter() - started)

    with ThreadPoolExecutor(1) as pool:
        submitting = pool.submit(submit_now_and_then)
        try:
            yield waits
        finally:
            done.set()
        submitting.result()


def measure(production: bool, send: Callable[[Client], None]) -> Run:
    with Installation(production=production) as installation:
        keys = [installation.create_account(name, "--sandbox")["api_key"] for name in "ab"]
        installation.run("set_option", "rate_limit_per_minute", 10**6)
        with installation.serving() as service:
            importer, other = (Client(service.url, key) for key in keys)
            # The workers start after the web process does.
            first = importer.call("imports", b"https://first.example/")
            importer.wait(f"imports/{first['id']}", "READING")
            with bystander(other) as waits:
                started = time.perf_counter()
                send(importer)
                seconds = time.perf_counter() - started
            return Run(seconds, peak_megabytes(service), waits)


def main(scale: float) -> None:
    urls = make_urls(round(1_000_000 * scale))
    tenth = urls[: len(urls) // 10]
    rows = []
    for production in (True, False) if os.environ.get("DATABASE_URL") else (False,):
        store = "PostgreSQL" if production else "SQLite"
        whole = measure(production, by_import(urls))
        for way, count, run in (
            ("Import", len(urls), whole),
            ("Import", len(tenth), measure(production, by_import(tenth))),
            ("API, 1 client", len(urls), measure(production, by_posting(urls, 1))),
            (f"API, {CLIENTS} clients", len(urls), measure(production, by_posting(urls, CLIENTS))),
        ):
            rows.append(
                [
                    store,
                    way,
                    f"{count:,}",
                    f"{run.seconds:.1f}",
                    f"{whole.seconds / run.seconds:.2f}x",
                    f"{run.megabytes:.0f}",
                    f"{statistics.median(run.waits) * 1000:.0f} / {max(run.waits) * 1000:.0f}",
                ]
            )
    header = ["Store", "Way", "URLs", "Seconds", "The large import takes", "Peak MB of a process"]
    print_table("Upload to queued", [*header, "Another account's wait, median / worst ms"], rows)
