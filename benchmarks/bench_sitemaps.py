"""Reading a sitemap index beside ultimate-sitemap-parser, importing it, and rounds of watches."""

import gc
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import psycopg
import requests

from benchmarks.harness import Installation, print_table
from tests.support.service import ROOT, environment
from tests.support.sitemaps.documents import index, urlset
from tests.support.stores import free_port, wait_until

URLS = 500_000
URLS_PER_SITEMAP = 10_000
WATCHES = 200
RUNS = 2
PINNED = "localhost=127.0.0.1,*.example.com=127.0.0.1"


def main(scale: float) -> None:
    sitemaps = 10 * max(1, round(URLS * scale / URLS_PER_SITEMAP / 10))
    sizes = (sitemaps // 10, sitemaps)
    watches = max(10, round(WATCHES * scale))
    with site(sizes) as port, Installation(production=True) as installation:
        installation.run("set_option", "rate_limit_per_minute", 10**6)
        compare_readers(installation, port, sizes)
        with installation.serving(CRAWLME_RESOLVE=PINNED) as service:
            time_imports(Client(installation, service, "importer"), port, sizes)
            rows = [
                time_watches(Client(installation, service, f"watcher-{count}"), port, count)
                for count in (watches // 10, watches)
            ]
    print_table(
        f"Watches of {URLS_PER_SITEMAP:,} URLs, each on a host of its own",
        [
            "Watches",
            "Baseline, s",
            "Growth",
            "Unchanged round, s",
            "Growth",
            "URL rows that it wrote",
        ],
        [
            [count, *_timed(baseline, rows[0][1]), *_timed(unchanged, rows[0][2]), written]
            for count, baseline, unchanged, written in rows
        ],
    )


@contextmanager
def site(sizes: tuple[int, ...]) -> Iterator[int]:
    """A plain file server with an index of each size. Every URL has a date of its own."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        for part in range(max(sizes)):
            numbers = range(part * URLS_PER_SITEMAP, (part + 1) * URLS_PER_SITEMAP)
            entries = (
                (
                    f"https://shop.example.com/catalogue/section-{n % 97}/product-{n}",
                    datetime.fromtimestamp(1_600_000_000 + 61 * n, UTC).isoformat(),
                )
                for n in numbers
            )
            path = Path(folder, f"part-{part}.xml")
            path.write_bytes(urlset(*entries))
            os.utime(path, (1_700_000_000, 1_700_000_000))
        for size in sizes:
            children = (f"http://localhost:{port}/part-{part}.xml" for part in range(size))
            Path(folder, f"index-{size}.xml").write_bytes(index(*children))
        command = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", folder, str(port)]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            wait_until(lambda: _answers(port), 60, "the site to start")
            yield port
        finally:
            server.terminate()
            server.wait()


def _answers(port: int) -> bool:
    try:
        return requests.get(f"http://127.0.0.1:{port}/", timeout=5).ok
    except requests.ConnectionError:
        return False


def compare_readers(installation: Installation, port: int, sizes: tuple[int, ...]) -> None:
    def measure(name: str, size: int) -> Any:
        done = subprocess.run(
            [sys.executable, "-m", __name__, name, f"http://localhost:{port}/index-{size}.xml"],
            env=environment(installation.stores, CRAWLME_RESOLVE=PINNED, NO_PROXY="localhost"),
            cwd=ROOT,
            stdout=subprocess.PIPE,
            check=True,
        )
        count, *figures = json.loads(done.stdout)
        assert count == size * URLS_PER_SITEMAP, f"{name} read {count} URLs"
        return figures

    best = {
        (size, name): min(measure(name, size) for _ in range(RUNS))
        for size in sizes
        for name in READERS
    }
    print_table(
        f"Reading a sitemap index over HTTP, best of {RUNS}."
        " The peer checks each URL and parses each date",
        ["URLs", "Reader", "Seconds", "Growth", "CPU seconds", "Speed", "Peak MB"],
        [
            [
                f"{size * URLS_PER_SITEMAP:,}",
                name,
                *_timed(seconds, best[sizes[0], name][0]),
                f"{cpu:.2f}",
                f"{best[size, 'ultimate-sitemap-parser'][0] / seconds:.1f}x",
                megabytes,
            ]
            for (size, name), (seconds, cpu, megabytes) in best.items()
        ],
    )


def _timed(seconds: float, at_smallest_size: float) -> tuple[str, str]:
    return f"{seconds:.2f}", f"{seconds / at_smallest_size:.1f}x"


def _ours(normalize: bool) -> Any:
    import django

    django.setup()
    from fetching.sitemaps import reader
    from watches.finding import memory, sitemaps

    def read(url: str) -> int:
        count = 0
        for document in filter(None, reader.read(reader.Walk.of(url))):
            entries = document.entries()
            while group := list(islice(entries, sitemaps.ENTRIES_AT_ONCE)):
                count += len(memory.sightings(group, memory.Flaws()) if normalize else group)
        return count

    return read


def _theirs() -> Any:
    fetcher = importlib.import_module("usp.fetch_parse").SitemapFetcher
    return lambda url: sum(1 for _ in fetcher(url, 0).sitemap().all_pages())


READERS: dict[str, Any] = {
    "CrawlMe, entries as written": partial(_ours, False),
    "CrawlMe, URLs normalized and dates parsed": partial(_ours, True),
    "ultimate-sitemap-parser": _theirs,
}


def measure_reader(name: str, url: str) -> None:
    """In a process of its own, after its imports."""
    read = READERS[name]()
    gc.freeze()  # As `serve` does.
    started, cpu = time.perf_counter(), time.process_time()
    count = read(url)
    times = time.perf_counter() - started, time.process_time() - cpu
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024
    print(json.dumps([count, *times, peak]))


class Client:
    def __init__(self, installation: Installation, service: Any, name: str) -> None:
        key = installation.create_account(name, "--sandbox")["api_key"]
        self.session = requests.Session()
        self.session.headers["Authorization"] = f"Bearer {key}"
        self.base = f"{service.url}/api/v2"
        self.database_url = installation.stores.environment["DATABASE_URL"]

    def call(self, method: str, path: str, **body: Any) -> Any:
        response = self.session.request(method, f"{self.base}/{path}", json=body or None)
        response.raise_for_status()
        return response.json()["data"]

    def value(self, statement: str, *parameters: object) -> Any:
        with psycopg.connect(self.database_url) as database:
            return database.execute(statement, parameters).fetchall()[0][0]


def time_imports(client: Client, port: int, sizes: tuple[int, ...]) -> None:
    rows = []
    for size in sizes:
        started = time.perf_counter()
        job = client.call(
            "POST", "imports/sitemap", url=f"http://localhost:{port}/index-{size}.xml"
        )
        while job["status"] == "READING":
            time.sleep(0.05)
            job = client.call("GET", f"imports/{job['id']}")
        assert job["accepted"] == size * URLS_PER_SITEMAP, job
        rows.append((job["accepted"], time.perf_counter() - started))
    print_table(
        "Importing a sitemap index, request to preview",
        ["URLs", "Seconds", "Growth"],
        [[f"{count:,}", *_timed(seconds, rows[0][1])] for count, seconds in rows],
    )


def time_watches(client: Client, port: int, count: int) -> tuple[int, float, float, int]:
    def seconds_until_idle(started: float) -> float:
        while client.value("SELECT count(*) FROM imports_watch WHERE running OR due_at <= now()"):
            time.sleep(0.05)
        return time.perf_counter() - started

    started = time.perf_counter()
    # This times the sitemaps alone. `bench_sites` times the looks at pages.
    urls = (f"http://site-{n}.example.com:{port}/part-0.xml" for n in range(count))
    ids = [client.call("POST", "watches", url=url, fetch_budget=0)["id"] for url in urls]
    baseline = seconds_until_idle(started)
    # PostgreSQL marks each row with the transaction that last wrote it.
    last_writer = client.value("SELECT max(xmin::text::bigint) FROM imports_watchedurl")
    started = time.perf_counter()
    for watch_id in ids:
        client.call("POST", f"watches/{watch_id}/check")
    unchanged = seconds_until_idle(started)
    whole_rounds = client.value(
        "SELECT count(*) FROM imports_round"
        " WHERE watch_id = ANY(%s) AND status = 'COMPLETED' AND listed = %s",
        ids,
        URLS_PER_SITEMAP,
    )
    assert whole_rounds == 2 * count, whole_rounds
    written = client.value(
        "SELECT count(*) FROM imports_watchedurl WHERE xmin::text::bigint > %s", last_writer
    )
    return count, baseline, unchanged, written


if __name__ == "__main__":
    measure_reader(*sys.argv[1:])
