"""Monitoring a generated shop behind nginx, beside Scrapy only crawling it.

The first look reads the sitemap, fetches every page, follows its links, and stores its verdict and
the digest of its main content. In the next round, nginx answers 304.
"""

import os
import time
from typing import Any

import requests

from benchmarks.bench_crawl import CONCURRENCY, Product, Run, Shop, behind_nginx, by_scrapy
from benchmarks.harness import Installation, print_table

COUNTS = """
from sites.models import Page, PageEvent
print(Page.objects.filter(cause="", fingerprint__isnull=False).count(), PageEvent.objects.count())
"""


class Monitor(Product):
    def call(self, method: str, path: str, **body: object) -> Any:
        url = f"{self.service.url}/api/v2/{path}"
        headers = {"Authorization": f"Bearer {self.keys[0]}"}
        answer = requests.request(method, url, json=body or None, headers=headers, timeout=60)
        answer.raise_for_status()
        return answer.json()["data"]

    def add(self, shop: Shop) -> None:
        """The site, with its proof and its sitemap."""
        site = self.call("POST", "sites", url=shop.origin)
        self.path, name = f"sites/{site['id']}", site["key_file_url"].rpartition("/")[2]
        folder = shop.folder / "site"
        (folder / name).write_text(name.removesuffix(".txt"))
        entries = "".join(f"<url><loc>{url}</loc></url>" for url in (shop.start, *shop.urls))
        (folder / "sitemap.xml").write_text(f"<urlset>{entries}</urlset>")
        while not self.call("GET", self.path)["checked_at"]:  # Waits for the worker.
            time.sleep(0.1)

    def round(self, shop: Shop, method: str, tail: str, **body: object) -> Run:
        cpu, began = self.cpu_seconds(), time.monotonic()
        weighed = began - 0.5
        self.call(method, self.path + tail, **body)
        while self.call("GET", f"{self.path}/monitoring")["checking"]:
            if time.monotonic() > weighed + 1:
                self.weigh_worker()
                weighed = time.monotonic()
            time.sleep(0.1)
        run = Run(shop.pages, time.monotonic() - began, self.cpu_seconds() - cpu)
        last = self.call("GET", f"{self.path}/monitoring/rounds")["rounds"][0]
        if last["status"] != "COMPLETED" or last["looked"] < shop.pages or last["changed"]:
            raise RuntimeError(f"The round did not go as planned: {last}")
        return run


def _measure(shop: Shop, *, production: bool) -> tuple[Run, Run, int, float]:
    with Installation(production=production) as installation:

        def counts() -> list[int]:
            return list(map(int, installation.run("shell", "-v0", "-c", COUNTS).split()))

        installation.run("set_option", "crawl_host_concurrency", CONCURRENCY)
        installation.run("set_option", "rate_limit_per_minute", 10**6)
        key = installation.create_account("shop")["api_key"]
        with installation.serving() as service:
            monitor = Monitor(service, [key])
            monitor.add(shop)
            first = monitor.round(shop, "PATCH", "", monitor=True)
            indexable, history = counts()
            if indexable != shop.pages:
                raise RuntimeError(f"{indexable} pages were found indexable")
            monitor.call("PATCH", f"{monitor.path}/monitoring", fetch_budget=3 * shop.pages)
            again = monitor.round(shop, "POST", "/monitoring/check")
            added = counts()[1] - history
        installation.run("audit")
    return first, again, added, monitor.peak_megabytes


def main(scale: float) -> None:
    ways = {"embedded": False} | ({"production": True} if os.environ.get("DATABASE_URL") else {})
    others = []
    with behind_nginx(max(100, round(10_000 * scale))) as shop:
        scrapy = by_scrapy(shop)
        rows = [scrapy.row("Scrapy, only crawling", scrapy)]
        for way, production in ways.items():
            first, again, added, peak = _measure(shop, production=production)
            rows.append(first.row(f"First look, {way}", scrapy))
            rows.append(again.row(f"Unchanged round, {way}", scrapy))
            others.append([way, f"{again.seconds / first.seconds:.0%}", added, f"{peak:.0f} MB"])
    header = ["Work", "Pages a second", "Beside Scrapy", "CPU ms a page"]
    print_table(f"Monitoring {shop.pages:,} pages", header, rows)
    header = ["Stores", "Of the first look's time", "New rows of history", "Worker and parsers"]
    print_table("The unchanged round", header, others)
