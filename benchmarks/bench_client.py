"""A long list through the client, beside the loop that one would write with `requests`."""

import os
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from functools import partial

import requests

from benchmarks.harness import Installation, print_table
from tests.support.service import ROOT

sys.path.append(str(ROOT / "client"))  # It is a package of its own, which need not be installed.

from crawlme_client import Client

ROUNDS = 5
Sender = Callable[[str, str, list[str]], int]


def plain_loop(url: str, key: str, urls: list[str]) -> int:
    accepted = 0
    with requests.Session() as session:
        for start in range(0, len(urls), 1000):
            headers = {"Authorization": f"Bearer {key}", "Idempotency-Key": uuid.uuid4().hex}
            body = {"urls": urls[start : start + 1000]}
            answer = session.post(f"{url}/api/v2/submissions", json=body, headers=headers)
            accepted += answer.json()["data"]["accepted_count"]
    return accepted


def through_the_client(url: str, key: str, urls: list[str], max_cost: float | None = None) -> int:
    with Client(url, key) as client:
        return client.submit(urls, max_cost=max_cost).accepted


SENDERS: dict[str, Sender] = {
    "A plain `requests` loop": plain_loop,
    "The client": through_the_client,
    "The client, with `max_cost`": partial(through_the_client, max_cost=10**8),
}


def timed(send: Sender, url: str, key: str, count: int) -> float:
    folder = uuid.uuid4().hex[:8]
    urls = [f"https://shop{n % 20}.example.com/{folder}/product-{n}" for n in range(count)]
    began = time.perf_counter()
    accepted = send(url, key, urls)
    assert accepted == count
    return time.perf_counter() - began


def start_up(url: str, key: str, *words: str) -> str:
    own = {"PYTHONPATH": str(ROOT / "client"), "CRAWLME_URL": url, "CRAWLME_API_KEY": key}
    seconds = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        subprocess.check_output([sys.executable, *words], env=os.environ | own)
        seconds.append(time.perf_counter() - began)
    return f"{statistics.median(seconds) * 1000:.0f}"


def main(scale: float) -> None:
    count, names = int(100_000 * scale), list(SENDERS)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    with Installation(production=True) as product:
        # No worker runs, so this endpoint is never called.
        product.run("add_provider", "indexnow", "--config", '{"endpoint": "http://127.0.0.1:1"}')
        product.run("set_option", "rate_limit_per_minute", 100_000)
        key = product.create_account("shop")["api_key"]
        with product.serving("--only", "web", "--workers", "2") as service:
            timed(through_the_client, service.url, key, 10_000)
            for round in range(ROUNDS):
                first = round % len(names)  # Each goes first in turn, since the tables grow.
                for name in names[first:] + names[:first]:
                    seconds[name].append(timed(SENDERS[name], service.url, key, count))
            start = partial(start_up, service.url, key)
            starts = [
                ["Python alone", start("-c", "pass")],
                ["`--help`", start("-m", "crawlme_client", "--help")],
                ["`balance`", start("-m", "crawlme_client", "balance")],
            ]
    plain, *_ = medians = [statistics.median(seconds[name]) for name in names]
    rows = [
        [name, f"{took:.2f}", f"{count / took:,.0f}", f"{plain / took:.2f}x"]
        for name, took in zip(names, medians, strict=True)
    ]
    print_table(f"{count:,} URLs", ["Sent by", "Seconds", "URLs /s", "Speed"], rows)
    print_table("The command, from start to end", ["Run", "Milliseconds"], starts)
