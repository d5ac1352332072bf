"""10,000,000 submissions beside a tenth of that; and the purge and the audit beside traffic."""

import json
import re
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import psycopg
import requests

from benchmarks.bench_api import drive, funded_keys
from benchmarks.harness import Installation, print_table
from tests.support.service import MANAGE, ROOT, environment

API = "/api/v2"
SHARED_PATHS = [
    f"{API}/submissions?per_page=100",
    f"{API}/submissions?per_page=100&status=FAILED",
    f"{API}/submissions?per_page=100&status=PENDING",
    f"{API}/batches",
    f"{API}/ledger",
    f"{API}/usage",
    f"{API}/batches?status=FAILED",
    f"{API}/submissions/search?host=shop-3.example.com",
    f"{API}/statements/{datetime.now(UTC):%Y-%m}",
    "/submissions?status=FAILED",
    "/submissions?host=shop-3.example.com",
    *(f"{API}/batches?name={name}" for name in ("nowhere", "deploy", "c81e728")),
    "/batches?name=nowhere",
]
PATHS = {
    "customer": [
        f"{API}/balance",
        f"{API}/batches/2",
        f"{API}/batches/2/submissions?per_page=100",
        f"{API}/submissions/150",
        *SHARED_PATHS,
        "/batches/2",
        f"{API}/submissions?per_page=25&page=10000",
        f"POST {API}/submissions",
    ],
    "reseller": [
        *SHARED_PATHS,
        f"{API}/customers",
        f"{API}/customers?name=nowhere",
        "/customers?name=nowhere",
        f"{API}/pool",
        *(f"{API}/usage?group_by={group}" for group in ("account", "host", "account,host")),
        *(f"/usage?group_by={group}" for group in ("account", "host", "account,host")),
        f"{API}/usage?host=shop-10.example.com",
        *(f"/customers/usage?{query}" for query in ("order=spent", "order=failed", "name=nowhere")),
    ],
    "admin": [
        "/admin/submissions/submission/?status__exact=3",
        "/admin/submissions/batch/?q=nowhere",
        *(f"/admin/accounts/account/?q={text}" for text in ("nowhere", "account-999")),
        *(
            f"/admin/accounts/ledgerentry/?{query}"
            for query in ("q=nowhere", "q=customer", "kind__exact=allowance", "kind__exact=refund")
        ),
    ],
}
REPEATS = 15


@dataclass
class Sized:
    installation: Installation
    url: str
    people: dict[str, Any]
    session: requests.Session

    def milliseconds(self, role: str, path: str) -> float:
        method, _, path = path.rpartition(" ")
        urls = [f"https://new.example.com/{uuid.uuid4()}" for _ in range(100 if method else 0)]
        started = time.perf_counter()
        response = self.session.request(
            method or "GET",
            self.url + path,
            json={"urls": urls} if method else None,
            headers={"Authorization": f"Bearer {self.people[role]['key']}"},
            cookies=self.people[role]["cookies"],
            allow_redirects=False,
        )
        if response.status_code not in (200, 201, 302):
            raise SystemExit(f"{path} answered {response.status_code}")
        if re.match(r"/(sign-in|admin/login/)\?next=", response.headers.get("Location", "")):
            raise SystemExit(f"{path}: signed out")
        return (time.perf_counter() - started) * 1000


@contextmanager
def filled(rows: int) -> Iterator[Sized]:
    with Installation(production=True) as installation:
        fill = [sys.executable, "-m", "benchmarks.history", str(rows)]
        people = subprocess.check_output(fill, cwd=ROOT, env=environment(installation.stores))
        installation.run("set_option", "rate_limit_per_minute", 10**8)
        with installation.serving("--only", "web", "--workers", "2") as service:
            yield Sized(installation, service.url, json.loads(people), requests.Session())


def compare(small: Sized, large: Sized, rows: int) -> None:
    lines = []
    for role, paths in PATHS.items():
        for path in dict.fromkeys([*paths, *large.people[role]["pages"]]):
            pairs = [[s.milliseconds(role, path) for s in (small, large)] for _ in range(REPEATS)]
            few, many = (statistics.median(side) for side in zip(*pairs, strict=True))
            lines.append([role, f"`{path}`", f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}"])
    header = ["As", "Request", f"{rows // 10:,} rows, ms", f"{rows:,} rows, ms", "Ratio"]
    print_table("Median time over HTTP", header, lines)


def stored_bytes(large: Sized) -> None:
    with psycopg.connect(large.installation.stores.environment["DATABASE_URL"]) as database:
        row = database.execute(
            "SELECT round(avg(length(url))), pg_table_size('submissions_submission') / count(*),"
            " pg_indexes_size('submissions_submission') / count(*),"
            " pg_database_size(current_database()) / count(*) FROM submissions_submission"
        ).fetchall()
    print_table("Bytes for each URL", ["Its text", "Row", "Indexes", "Whole database"], row)


def beside_traffic(large: Sized) -> None:
    installation, port = large.installation, int(large.url.rpartition(":")[2])
    keys = funded_keys(installation)
    installation.run("set_option", "retention_days", 9)  # The oldest tenth.

    def p99() -> list[float]:
        return [drive(port, keys, work, 4)["p99_ms"] for work in ("list", "submit:37")]

    p99()
    alone = p99()
    lines = [["Nothing", "", *alone, ""]]
    purge = ["shell", "-v0", "-c", "from submissions.purge import purge; print(purge(), 'rows')"]
    for name, command in (("The purge", purge), ("The audit", ["audit"])):
        started = time.monotonic()
        job = subprocess.Popen(
            [*MANAGE, *command], env=environment(installation.stores), stdout=subprocess.PIPE
        )
        time.sleep(2)
        beside = p99()
        result = job.communicate()[0].decode().strip()[:200]
        ratio = max(busy / quiet for busy, quiet in zip(beside, alone, strict=True))
        done = f"{result} ({time.monotonic() - started:.0f} s)"
        lines.append([name, done, *beside, f"{ratio:.2f}"])
    header = ["Beside the load", "Result", "List p99, ms", "Submit p99, ms", "Worst ratio"]
    print_table("Background work beside four clients", header, lines)


def main(scale: float) -> None:
    rows = int(10_000_000 * scale)
    with filled(rows // 10) as small, filled(rows) as large:
        stored_bytes(large)
        compare(small, large, rows)
        beside_traffic(large)
