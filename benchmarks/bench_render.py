"""Crawls of a React shop behind nginx, from the POST to `completed`, beside Crawlee.

Storing, billing and the address policy are on, and `render` is at its default. Both sides run
Debian's chromium-headless-shell. CPU time is the whole machine's, so keep it otherwise idle.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.bench_crawl import HOST, Product, Run, Shop, running
from benchmarks.harness import nginx, print_table, processes
from tests.support.stores import free_port

WEIGH_SECONDS = 5  # Reading proportional sizes is itself slow.
RULES = """
root {folder}/site; try_files $uri /index.html;
types {{ text/html html; text/css css; text/javascript js; application/json json; }}
"""


class App(Shop):
    def __init__(self, folder: Path, pages: int) -> None:
        self.folder, self.pages, self.port = folder, pages, free_port()
        self.origin = f"http://{HOST}:{self.port}"
        self.start = f"{self.origin}/"
        _run_tool("make_app", folder, "--pages", pages)
        self.urls = {self.origin + path for path in (folder / "paths.txt").read_text().split()}


class Rendering(Product):
    weighed_at = 0.0

    def weigh_worker(self) -> None:
        """Of every process. Chromium's share most of their pages, which count once here."""
        if time.monotonic() > self.weighed_at + WEIGH_SECONDS:
            size = 0
            for process in processes(self.service):
                with suppress(psutil.NoSuchProcess):
                    size += process.memory_full_info().pss
            self.peak_megabytes = max(self.peak_megabytes, size / 2**20)
            self.weighed_at = time.monotonic()

    def cpu_seconds(self) -> float:
        return _machine_cpu()


def _machine_cpu() -> float:
    """A browser's processes come and go, and take their own counts with them."""
    times: Any = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


def _run_tool(name: str, *arguments: object) -> str:
    command = [sys.executable, "-m", f"benchmarks.tools.{name}", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def behind_nginx(pages: int) -> Iterator[App]:
    with tempfile.TemporaryDirectory(prefix="crawlme-app-") as folder:
        app = App(Path(folder), pages)
        with nginx(app.folder, app.port, RULES.format(folder=folder)):
            yield app


def by_crawlee(app: App) -> Run:
    # It cannot pin a name, so it is given the address.
    origin, found, cpu = f"http://127.0.0.1:{app.port}", app.folder / "found.txt", _machine_cpu()
    report = json.loads(_run_tool("crawlee_peer", f"{origin}/", "--found", found))
    if set(found.read_text().replace(origin, app.origin).split()) != app.urls | {app.start}:
        raise RuntimeError(f"Crawlee did not find the site's URLs: {report}")
    return Run(app.pages, report["seconds"], _machine_cpu() - cpu)


def main(scale: float) -> None:
    pages = max(20, round(300 * scale))
    with running(production=bool(os.environ.get("DATABASE_URL"))) as plain:
        product = Rendering(plain.service, plain.keys)
        with behind_nginx(pages) as app:
            crawlee = by_crawlee(app)
            product.crawl(app, 1)  # Waits for the worker, as Crawlee's imports are left out too.
            short = product.crawl(app)
        with behind_nginx(10 * pages) as app:
            long = product.crawl(app)
    rows = [
        crawlee.row(f"Crawlee, {pages:,} pages", crawlee),
        short.row(f"CrawlMe, {pages:,} pages", crawlee),
        long.row(f"CrawlMe, {10 * pages:,} pages", crawlee),
    ]
    print_table("Rendering", ["Crawler", "Pages a second", "Beside Crawlee", "CPU ms a page"], rows)
    print(
        f"\nThe long crawl ran at {long.rate / short.rate:.0%} of the short one's rate."
        f" The service and its browser took {product.peak_megabytes:,.0f} MB at most."
    )
