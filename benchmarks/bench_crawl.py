"""Crawls of a generated shop behind nginx, from the POST to `completed`, beside Scrapy and wget2.

Storing and billing are on, and every crawler makes 32 requests at a time. CPU time is the whole
crawler's: for CrawlMe, all processes of `serve`, without PostgreSQL and Redis.
"""

import asyncio
import json
import multiprocessing
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import requests
from aiohttp import web

from benchmarks.harness import TOOLS, Installation, nginx, print_table, processes
from fetching.html.parser import COMMAND
from tests.support.stores import free_port, listens, wait_until

CONCURRENCY = 32
LATENCY = 0.1
HOST = "shop.example.com"
EXTRACTING_PEER = Path(__file__).parent / "tools" / "with_trafilatura.py"


class Shop:
    def __init__(self, folder: str, pages: int) -> None:
        self.folder, self.pages, self.port = Path(folder), pages, free_port()
        self.origin = f"http://{HOST}:{self.port}"
        self.start = f"{self.origin}/index.html"
        site = self.folder / "site"
        _output(
            sys.executable, TOOLS / "make_site.py", site, "--base", self.origin, "--pages", pages
        )
        paths = (file.relative_to(site) for file in site.rglob("*.html"))
        self.urls = {f"{self.origin}/{path}" for path in paths} - {self.start}


class Run(NamedTuple):
    pages: int
    seconds: float
    cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.pages / self.seconds

    def row(self, name: str, scrapy: "Run") -> list[str]:
        cpu = f"{self.cpu_seconds / self.pages * 1000:.2f}"
        return [name, f"{self.rate:,.0f}", f"{self.rate / scrapy.rate:.1f}x", cpu]


def _output(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


@contextmanager
def behind_nginx(pages: int) -> Iterator[Shop]:
    with tempfile.TemporaryDirectory(prefix="crawlme-shop-") as folder:
        shop = Shop(folder, pages)
        with nginx(shop.folder, shop.port, f"root {folder}/site;"):
            yield shop


@contextmanager
def answering_late(pages: int) -> Iterator[Shop]:
    with tempfile.TemporaryDirectory(prefix="crawlme-shop-") as folder:
        shop = Shop(folder, pages)
        server = multiprocessing.Process(target=_serve_late, args=(shop.folder, shop.port))
        server.start()
        try:
            wait_until(lambda: listens(shop.port), what="the slow site")
            yield shop
        finally:
            server.kill()
            server.join()


def _serve_late(folder: Path, port: int) -> None:
    async def answer(request: web.Request) -> web.Response:
        await asyncio.sleep(LATENCY)
        file = folder / "site" / request.path.lstrip("/")
        if not file.is_file():
            return web.Response(status=404)
        return web.Response(body=file.read_bytes(), content_type="text/html")

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None)


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def by_scrapy(shop: Shop, *, extracting: bool = False) -> Run:
    cpu = _children_cpu()
    peer = [*([EXTRACTING_PEER] if extracting else []), TOOLS / "scrapy_peer.py"]
    report = json.loads(_output(sys.executable, *peer, shop.start, shop.pages))
    if (report["pages"], report["urls_found"]) != (shop.pages, len(shop.urls)):
        raise RuntimeError(f"Scrapy did not find the site's URLs: {report}")
    return Run(shop.pages, report["seconds"], _children_cpu() - cpu)


def by_wget2(shop: Shop) -> Run:
    cpu, began = _children_cpu(), time.monotonic()
    # It cannot pin a name, so it is given nginx as its proxy.
    log = _output(
        *("wget2", "-r", "--level=0", "--no-robots", "--quiet", "--stats-site=csv:-"),
        "--delete-after",
        *(f"--max-threads={CONCURRENCY}", f"--http-proxy=http://127.0.0.1:{shop.port}"),
        *(f"--directory-prefix={shop.folder}/wget2", shop.start),
    )
    run = Run(shop.pages, time.monotonic() - began, _children_cpu() - cpu)
    if missed := shop.urls - set(re.split("[,#]", log)):
        raise RuntimeError(f"wget2 missed {len(missed)} URLs")
    return run


class Product:
    def __init__(self, service: Any, keys: list[str]) -> None:
        self.service, self.keys = service, keys
        self.session = requests.Session()
        self.path = ""
        self.peak_megabytes = 0.0

    def weigh_worker(self) -> None:
        with suppress(psutil.NoSuchProcess):  # A parser lasts only as long as its slice.
            parsers = [p for p in processes(self.service) if p.cmdline()[1:] == list(COMMAND[1:])]
            workers = {psutil.Process(parser.ppid()) for parser in parsers}
            size = sum(process.memory_info().rss for process in (*parsers, *workers)) / 2**20
            self.peak_megabytes = max(self.peak_megabytes, size)

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in processes(self.service))

    def crawl(self, shop: Shop, max_pages: int | None = None, **more: object) -> Run:
        self.keys.append(key := self.keys.pop(0))  # Polling uses up one key's rate limit.
        self.session.headers["X-API-Key"] = key
        pages = max_pages or shop.pages
        body = {"url": shop.start, "max_items": 100_000, "max_pages": pages, **more}
        cpu, began = self.cpu_seconds(), time.monotonic()
        weighed = began - 0.5
        started = self.session.post(f"{self.service.url}/v1/crawls", json=body)
        started.raise_for_status()
        self.path = self.service.url + started.headers["Location"]
        while (crawl := self.session.get(f"{self.path}?limit=1").json())["status"] == "running":
            if time.monotonic() > weighed + 1:
                self.weigh_worker()
                weighed = time.monotonic()
            time.sleep(min(0.25, max(0.02, (time.monotonic() - began) / 50)))
        run = Run(pages, time.monotonic() - began, self.cpu_seconds() - cpu)
        if (crawl["status"], crawl["coverage"]["pages_fetched"]) != ("completed", pages):
            raise RuntimeError(f"The crawl did not go as planned: {crawl}")
        if not max_pages and sorted(self.results()) != sorted(shop.urls):
            raise RuntimeError("The crawl did not find exactly the site's URLs")
        return run

    def results(self) -> Iterator[str]:
        query: dict[str, Any] = {"limit": 10_000, "cursor": ""}
        while query["cursor"] is not None:
            answer = self.session.get(self.path, params=query).json()
            yield from (result["url"] for result in answer["results"])
            query["cursor"] = answer["next_cursor"]

    def download(self) -> list[str]:
        def resident() -> float:
            return sum(process.memory_info().rss for process in watched) / 2**20

        watched = processes(self.service)
        before = most = resident()
        began, size, lines = time.monotonic(), 0, 0
        with self.session.get(f"{self.path}/download", stream=True) as answer:
            for number, piece in enumerate(answer.iter_content(2**20)):
                size, lines = size + len(piece), lines + piece.count(b"\n")
                most = most if number % 50 else max(most, resident())
        seconds = time.monotonic() - began
        return [
            f"Download of {lines:,} results with HTML",
            f"{size / 2**20:,.0f} MB in {seconds:.1f} s; memory grew by {most - before:.0f} MB",
        ]


@contextmanager
def running(*, production: bool) -> Iterator[Product]:
    with Installation(production=production) as installation:
        installation.run("set_option", "crawl_host_concurrency", CONCURRENCY)
        keys = [installation.create_account(name)["api_key"] for name in ("one", "two")]
        with installation.serving() as service:
            yield Product(service, keys)
        installation.run("audit")


def main(scale: float) -> None:
    ways = {"embedded": False} | ({"production": True} if os.environ.get("DATABASE_URL") else {})
    pages = max(100, round(10_000 * scale))
    others = []
    with behind_nginx(pages) as shop:
        scrapy = by_scrapy(shop)
        rows = [scrapy.row("Scrapy", scrapy), by_wget2(shop).row("wget2 (the ceiling)", scrapy)]
        extracting = by_scrapy(shop, extracting=True)
        main_rows = [extracting.row("Scrapy with trafilatura", extracting)]
        for way, production in ways.items():
            with running(production=production) as product:
                product.crawl(shop, 10)  # Waits for the worker, as Scrapy's start is left out too.
                short = statistics.median(product.crawl(shop, 10).seconds for _ in range(5))
                others.append([f"10 pages, {way}", f"{short * 1000:.0f} ms"])
                plain, html = product.crawl(shop), product.crawl(shop, output_format="html")
                content = product.crawl(shop, output_format="markdown", main_content=True)
            main_rows.append(content.row(f"CrawlMe, {way}", extracting))
            rows.append(plain.row(f"CrawlMe, {way}, URLs only", scrapy))
            rows.append(html.row(f"CrawlMe, {way}, with HTML", scrapy))
    header = ["Crawler", "Pages a second", "Beside Scrapy", "CPU ms a page"]
    print_table(f"Crawling {pages:,} pages", header, rows)
    print_table("The same, as main-content Markdown", header, main_rows)

    with running(production=production) as product:
        with answering_late(max(100, pages // 2)) as shop:
            product.crawl(shop, 1)
            share = product.crawl(shop).rate / (CONCURRENCY / LATENCY)
        others.append([f"{shop.pages:,} pages that take 100 ms", f"{share:.0%} of the possible"])
        with behind_nginx(min(100_000, 10 * pages)) as shop:
            # With HTML, which does all that a crawl for URLs does, and gives the download its rows.
            rate, peak = product.crawl(shop, output_format="html").rate, product.peak_megabytes
        share = rate / html.rate
        figures = f"{rate:,.0f} a second, {share:.0%} of the above; worker and parser {peak:.0f} MB"
        others.append([f"{shop.pages:,} pages with HTML", figures])
        others.append(product.download())
    print_table(f"Other work ({way}, unless it says otherwise)", ["Work", "Result"], others)
