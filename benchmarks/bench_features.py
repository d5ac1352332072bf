"""Each feature once through the API or its command, on both stores, small and large."""

import json
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import requests

from benchmarks.harness import Installation, print_table
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import wait_until

SMALL, LARGE = 1000, 100_000
URLS_PER_CLIENT = 500  # So the large run has 200 customers and 200 sites.
URLS_PER_PAGE = 50
V2 = "/api/v2"


class Web(StandIn):  # type: ignore[misc]
    """Plays IndexNow, a webhook receiver, and sites of `size` URLs."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def urls(self, kind: str, numbers: range) -> list[str]:
        return [f"{self.origin()}/{kind}/autumn-range-{n * 7919:x}?ref={n % 7}" for n in numbers]

    def answer(self, call: Any) -> Any:
        kind, _, name = call.path[1:].partition("/")
        if call.method == "POST":
            return Answer(200)
        if kind.endswith(".txt"):
            return Answer(404 if kind == "robots.txt" else 200, kind.removesuffix(".txt"))
        if name == "sitemap.xml":
            entries = (f"<url><loc>{url}</loc></url>" for url in self.urls(kind, range(self.size)))
            return Answer(200, f"<urlset>{''.join(entries)}</urlset>")
        first = int(name) * 10 + 1 if name.isdigit() else self.size
        links = range(first, min(first + 10, self.size // URLS_PER_PAGE))
        page = "<title>A page</title>" + "".join(f'<a href="/page/{n}">On</a>' for n in links)
        return Answer(200, page, {"Content-Type": "text/html"})


class Run:
    """One installation's working day, with the milliseconds that each step took."""

    def __init__(self, installation: Installation, web: Web) -> None:
        self.installation, self.web, self.size = installation, web, web.size
        self.times: dict[str, float] = {}
        self.session = requests.Session()
        self.base = ""

    @contextmanager
    def timed(self, step: str, repeats: int = 1) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.times[step] = (time.perf_counter() - started) * 1000 / repeats

    @contextmanager
    def serving(self, step: str) -> Iterator[None]:
        with ExitStack() as stack:
            with self.timed(step):
                self.base = stack.enter_context(self.installation.serving()).url
            yield

    def post(self, path: str, body: Any = None, **options: Any) -> Any:
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        return self.read(self.session.post(self.base + path, json=body, headers=headers, **options))

    def get(self, path: str) -> Any:
        return self.read(self.session.get(self.base + path))

    def read(self, response: requests.Response) -> Any:
        if not response.ok:
            raise SystemExit(f"{response.url} answered {response.status_code}: {response.text}")
        if response.headers["Content-Type"] != "application/json":
            return response.content
        answer = response.json()
        return answer.get("data", answer)

    def until(self, path: str, field: str, value: object) -> None:
        wait_until(lambda: self.get(path)[field] == value, 300, f"{path} to reach {value}")

    def all_delivered(self) -> None:
        wait_until(lambda: not self.get(f"{V2}/submissions?status=PENDING")["submissions"], 300)

    def command(self, *arguments: object) -> str:
        with self.timed(f"`crawlme {arguments[0]}`"):
            return self.installation.run(*arguments)


def set_up(run: Run) -> None:
    with run.serving("First start, to `/healthz`"):
        pass
    run.command("add_provider", "indexnow", "--config", json.dumps({"endpoint": run.web.url}))
    run.command("set_option", "rate_limit_per_minute", 10**8)
    key = json.loads(run.command("create_account", "agency", "--role", "reseller"))["api_key"]
    run.command("add_credits", "agency", 10**8)
    run.session.headers["Authorization"] = f"Bearer {key}"


def clients(run: Run) -> None:
    count = run.size // URLS_PER_CLIENT
    with run.timed("Create a customer", count):
        ids = [run.post(f"{V2}/customers", {"name": f"client-{n}"})["id"] for n in range(count)]
    with run.timed("Grant an allowance", count):
        for customer in ids:
            run.post(f"{V2}/customers/{customer}/allowance", {"amount": 100})
    with run.timed("Add a site", count):
        for n in range(count):
            run.post(f"{V2}/sites", {"url": run.web.origin(f"client-{n}.example.com")})
    run.post(f"{V2}/webhooks", {"url": f"{run.web.origin()}/hook"})


def batches(run: Run) -> None:
    lists = [run.web.urls("api", range(n, n + 1000)) for n in range(0, run.size, 1000)]
    with run.timed("Dry run of 1,000 URLs"):
        run.post(f"{V2}/submissions", {"urls": lists[0], "dry_run": True})
    with run.timed("Submit all the URLs, until delivered"):
        for urls in lists:
            run.post(f"{V2}/submissions", {"urls": urls})
        run.all_delivered()
    later = {"urls": run.web.urls("later", range(1000)), "spread_days": 30}
    with run.timed("Submit 1,000 URLs over 30 days"):
        batch = run.post(f"{V2}/submissions", later)["batch_id"]
    with run.timed("Cancel them"):
        run.post(f"{V2}/batches/{batch}/cancel")
    with run.timed("Resubmit them"):
        again = run.post(f"{V2}/batches/{batch}/resubmit", {"include_cancelled": True})
    run.post(f"{V2}/batches/{again['batch_id']}/cancel")  # It keeps the pace of 30 days.
    with run.timed("Check and deliver a page, in a batch of 200", 200):
        checked = {"urls": run.web.urls("checked", range(200)), "check_pages": True}
        run.post(f"{V2}/submissions", checked)
        run.all_delivered()
    with run.timed("Index status of 1,000 URLs"):
        run.post(f"{V2}/index-status", {"urls": lists[0]})


def finding(run: Run) -> None:
    with run.timed("Upload a CSV of as many URLs, until previewed"):
        job = run.post(f"{V2}/imports", data=_csv(run, "file"))["id"]
        run.until(f"{V2}/imports/{job}", "status", "READY")
    with run.timed("Confirm it, until delivered"):
        run.post(f"{V2}/imports/{job}/confirm", {})
        run.until(f"{V2}/imports/{job}", "status", "FINISHED")
    sitemap = {"url": f"{run.web.origin()}/listed/sitemap.xml"}
    with run.timed("Import a sitemap of as many, until previewed"):
        job = run.post(f"{V2}/imports/sitemap", sitemap)["id"]
        run.until(f"{V2}/imports/{job}", "status", "READY")
    with run.timed("Watch it, until the baseline is taken"):
        run.until(f"{V2}/watches/{run.post(f'{V2}/watches', sitemap)['id']}", "checking", False)
    limits = {"max_pages": run.size // URLS_PER_PAGE + 1, "max_items": run.size}
    with run.timed("Crawl a fiftieth as many pages"):
        crawl = run.post("/v1/crawls", {"url": f"{run.web.origin()}/page/0", **limits})["crawl_id"]
        run.until(f"/v1/crawls/{crawl}?limit=1", "status", "completed")
    with run.timed("Download its results"):
        run.get(f"/v1/crawls/{crawl}/download")
    with run.timed("Submit its results"):
        run.post(f"/v1/crawls/{crawl}/submit")
    run.all_delivered()


def reports(run: Run) -> None:
    for path in (
        "submissions?per_page=100&include=details",
        "submissions/search?host=shop.example.com",
        "submissions/search?text=nowhere",
        "batches",
        "ledger",
        f"statements/{datetime.now(UTC):%Y-%m}",
        "usage?group_by=account,host",
        "customers",
        "sites",
        "imports",
        "webhooks/1/messages",
        "openapi.json",
    ):
        step, samples = f"`GET /{path}`".replace(f"{datetime.now(UTC):%Y-%m}", "{month}"), []
        for _ in range(5):
            with run.timed(step):
                run.get(f"{V2}/{path}")
            samples.append(run.times[step])
        run.times[step] = statistics.median(samples)
    with run.timed("Export twice as many submissions as CSV"):
        run.get(f"{V2}/submissions?format=csv")


def operating(run: Run, folder: Path, production: bool) -> None:
    (folder / "urls.csv").write_bytes(_csv(run, "command"))
    run.command("submit", folder / "urls.csv", "--account", "agency")
    run.command("audit")
    run.command("backup", folder / "backup.gz")
    with Installation(production=production) as copy, run.timed("`crawlme restore`"):
        copy.run("restore", folder / "backup.gz")


def _csv(run: Run, kind: str) -> bytes:
    rows = (f"Product {n};{url};4,5" for n, url in enumerate(run.web.urls(kind, range(run.size))))
    return "\r\n".join(["Title;Address;Position", *rows]).encode()


def measure(production: bool, size: int) -> dict[str, float]:
    with Installation(production=production) as installation, Web(size) as web:
        run = Run(installation, web)
        set_up(run)
        with run.serving("Later start, to `/healthz`"):
            for part in (clients, batches, finding, reports):
                part(run)
        with tempfile.TemporaryDirectory() as folder:
            operating(run, Path(folder), production)
    return run.times


def main(scale: float) -> None:
    sizes = (SMALL, max(SMALL, int(LARGE * scale)))
    stores = {"Embedded": False, "PostgreSQL": True}
    runs = {f"{name}, {n:,}": measure(stores[name], n) for name in stores for n in sizes}
    steps = next(iter(runs.values()))
    rows = [[step, *(f"{times[step]:,.0f}" for times in runs.values())] for step in steps]
    print_table("Milliseconds, by store and number of URLs", ["Step", *runs], rows)
