"""API v2 beside a stock Django service, in turns under the same load driver."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import TOOLS, Installation, peak_megabytes, print_table, refresh_statistics
from tests.support.service import environment
from tests.support.stores import free_port, listens, wait_until

# Reads go first: the baseline's list slows as its table grows, which would flatter us.
WORK = ["balance", "batch", "list", "submit:1", "submit:37", "submit:1000"]
CLIENTS = 4
ROUNDS = 5


def drive(port: int, keys: list[str], work: str, seconds: float) -> dict[str, float]:
    with tempfile.NamedTemporaryFile("w") as file:
        Path(file.name).write_text("\n".join(keys))
        load = [sys.executable, TOOLS / "load.py", str(port), file.name, work]
        command = [*load, "--seconds", str(seconds), "--clients", str(CLIENTS)]
        return dict(json.loads(subprocess.check_output(list(map(str, command)))))


@contextmanager
def baseline() -> Iterator[tuple[int, list[str]]]:
    with Installation(production=True) as stores:
        env, port = environment(stores.stores), free_port()
        del env["DJANGO_SETTINGS_MODULE"]
        env["PYTHONDONTWRITEBYTECODE"] = "1"
        setup = [sys.executable, "baseline_api.py", str(CLIENTS)]
        keys = subprocess.check_output(setup, cwd=TOOLS, env=env, text=True).split()
        gunicorn = [sys.executable, "-m", "gunicorn", "-w", "2", "-b", f"127.0.0.1:{port}"]
        server = subprocess.Popen(
            [*gunicorn, "--log-level", "error", "baseline_api:application"], cwd=TOOLS, env=env
        )
        try:
            wait_until(lambda: listens(port))
            yield port, keys
        finally:
            server.terminate()
            server.wait()


def funded_keys(installation: Installation) -> list[str]:
    installation.run("set_option", "rate_limit_per_minute", 10**8)
    return [installation.create_account(f"client-{n}")["api_key"] for n in range(CLIENTS)]


def compare(product: Installation, keys: list[str], title: str, scale: float) -> None:
    """The product runs its web processes alone, since the baseline delivers nothing either."""
    rows = []
    with baseline() as theirs, product.serving("--only", "web", "--workers", "2") as service:
        sides = [theirs, (service.port, keys)]
        for side in sides:
            drive(*side, "submit:37", 1)
        for work in WORK:
            refresh_statistics()
            rounds = [[drive(*side, work, 2 * scale) for side in sides] for _ in range(ROUNDS)]
            base, ours = (
                statistics.median(pair[n]["per_second"] for pair in rounds) for n in (0, 1)
            )
            p99 = statistics.median(pair[1]["p99_ms"] for pair in rounds)
            rows.append([work, f"{base:,.0f}", f"{ours:,.0f}", f"{ours / base:.1f}x", f"{p99:.1f}"])
        title += f"; largest process {peak_megabytes(service):.0f} MB"
    print_table(title, ["Work", "Baseline /s", "CrawlMe /s", "Ratio", "Our p99, ms"], rows)


def main(scale: float) -> None:
    with Installation(production=True) as product:
        # No worker runs, so this endpoint is never called.
        product.run("add_provider", "indexnow", "--config", '{"endpoint": "http://127.0.0.1:1"}')
        compare(product, funded_keys(product), "API v2", scale)
