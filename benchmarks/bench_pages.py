"""Every page and admin list with 1,000 rows and with 1,000,000; and exporting them all."""

import io
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import IO, Any

import requests

from benchmarks.harness import Installation, peak_megabytes, print_table
from tests.support.service import ROOT, environment

SMALL = 1000
EXPORTS = {
    "Submissions as CSV": "/submissions?format=csv",
    "The whole account": "/your-data?format=csv",
}


def main(scale: float) -> None:
    rows = max(SMALL, int(1_000_000 * scale))
    production = bool(environment().get("DATABASE_URL"))
    with ExitStack() as stack:
        small, large = (stack.enter_context(Installation(production=production)) for _ in range(2))
        probes = [_Probe(small, SMALL), _Probe(large, rows)]
        for probe in probes:
            stack.callback(probe.process.kill)
        secrets = [probe.read() for probe in probes][-1]
        lines = []
        # Page by page, so that the machine's moods fall on both sizes alike.
        for _ in range(secrets["pages"]):
            (name, few_ms, few_queries), (_, many_ms, many_queries) = (p.next() for p in probes)
            times = [f"{few_ms:.1f}", f"{many_ms:.1f}", f"{many_ms / few_ms:.2f}"]
            lines.append([name, *times, few_queries, many_queries])
        for probe in probes:
            probe.process.communicate()
        header = [
            "Page",
            f"{SMALL:,} rows, ms",
            f"{rows:,} rows, ms",
            "Ratio",
            "Queries",
            "Queries",
        ]
        print_table("Pages: time inside Django, the best of five requests", header, lines)
        _summarize(lines)
        _export(large, secrets, rows)


def _summarize(lines: list[list[Any]]) -> None:
    searches = [line for line in lines if re.search("=(nowhere|item-)", line[0])]
    pages = [line for line in lines if line not in searches]
    worst = max(pages, key=lambda line: float(line[3]))
    uneven = [name for name, *_, few, many in pages if few != many]
    print(f"\nThe highest ratio of {len(pages)} pages: {worst[3]}, {worst[0]}. The limit is 2.")
    print(f"With a different number of queries: {', '.join(uneven) or 'none'}.")
    print(f"The slowest text search: {max(float(line[2]) for line in searches):.0f} ms.")


class _Probe:
    """`page_probe` in a process of its own, since Django is set up for one database."""

    def __init__(self, installation: Installation, rows: int) -> None:
        self.process: Any = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.page_probe", str(rows)],
            cwd=ROOT,
            env=environment(installation.stores),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def read(self) -> Any:
        return json.loads(self.process.stdout.readline())

    def next(self) -> Any:
        print(file=self.process.stdin, flush=True)
        return self.read()


def _export(installation: Installation, secrets: dict[str, Any], rows: int) -> None:
    installation.run("set_option", "rate_limit_per_minute", 10**9)
    with installation.serving("--only", "web") as service, requests.Session() as api:
        api.headers["Authorization"] = f"Bearer {secrets['key']}"

        def balance_ms() -> float:
            time.sleep(0.01)
            started = time.perf_counter()
            api.get(f"{service.url}/api/v2/balance").raise_for_status()
            return (time.perf_counter() - started) * 1000

        def download(path: str, file: IO[bytes]) -> float:
            started = time.perf_counter()
            with requests.get(
                service.url + path, cookies=secrets["cookies"], stream=True
            ) as answer:
                file.writelines(answer.iter_content(2**16))
            return time.perf_counter() - started

        def line(label: str, ms: list[float]) -> list[str]:
            figures = (peak_megabytes(service), statistics.median(ms), _p99(ms))
            return [label, *(f"{figure:.1f}" for figure in figures)]

        download("/submissions?format=csv&host=rare.example.com", io.BytesIO())
        lines = [line("Before", [balance_ms() for _ in range(200)])]
        for label, path in EXPORTS.items():
            with ThreadPoolExecutor(1) as pool, tempfile.TemporaryFile() as file:
                export, busy = pool.submit(download, path, file), [balance_ms(), balance_ms()]
                while not export.done():
                    busy.append(balance_ms())
                exported = _rows_in(file)
            assert exported >= rows, f"{label}: {exported} of {rows} rows"
            lines.append(line(f"{label}: {exported:,} rows in {export.result():.1f} s", busy))
        header = ["", "Peak memory, MB", "API median, ms", "API p99, ms"]
        print_table("Exports, and the API beside them", header, lines)


def _rows_in(file: IO[bytes]) -> int:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file).open("submissions.csv") as inner:
            return sum(1 for _ in inner) - 1
    file.seek(0)
    return sum(1 for _ in file) - 1


def _p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[-1]
