"""What the benchmarks share. They start the product as the tests do."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import psycopg

from tests.support.service import ROOT, Service, crawlme
from tests.support.stores import SERVER_URL, Stores, listens, wait_until

TOOLS = ROOT / "benchmarks" / "tools"
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{ worker_connections 1024; }}
http {{
    access_log off; log_not_found off; sendfile on; tcp_nopush on;
    keepalive_requests 1000000; default_type text/html;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{ listen 127.0.0.1:{port}; {rules} }}
}}
"""


class Installation:
    """Empty stores, and the operator's commands on them."""

    def __init__(self, *, production: bool) -> None:
        self.stores: Any = Stores.create(production=production)

    def run(self, *arguments: object) -> str:
        return str(crawlme(*arguments, stores=self.stores).stdout)

    def create_account(self, name: str, *arguments: object) -> dict[str, Any]:
        if "--sandbox" in arguments:  # The load is that of a tenant with real credits.
            self.run("set_option", "starter_fetches_per_day", 1_000_000)
            self.run("set_option", "starter_storage_mb", 5000)
        return dict(json.loads(self.run("create_account", name, "--credits", 10**9, *arguments)))

    @contextmanager
    def serving(self, *arguments: str, **environment: str) -> Iterator[Any]:
        service = Service(*arguments, stores=self.stores, **environment)
        try:
            yield service
        finally:
            service.stop()
            service.log.unlink()

    def __enter__(self) -> "Installation":
        return self

    def __exit__(self, *_: object) -> None:
        self.stores.destroy()


@contextmanager
def nginx(folder: Path, port: int, rules: str) -> Iterator[None]:
    config = folder / "nginx.conf"
    config.write_text(NGINX.format(folder=folder, port=port, rules=rules))
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", config]) as server:
        try:
            wait_until(lambda: listens(port), what="nginx")
            yield
        finally:
            server.terminate()


def refresh_statistics() -> None:
    """In every installation. With those of a table that was small, the baseline plans badly."""
    with psycopg.connect(SERVER_URL) as server:
        names = server.execute("SELECT datname FROM pg_database WHERE datname ~ '^crawlme_test_'")
        for (name,) in names:
            with psycopg.connect(SERVER_URL, dbname=name) as database:
                database.execute("ANALYZE")


def processes(service: Any) -> list[psutil.Process]:
    supervisor = psutil.Process(service.process.pid)
    return [supervisor, *supervisor.children(recursive=True)]


def peak_megabytes(service: Any) -> float:
    """The highest resident size that any of its processes has reached."""
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes(service))
    return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As Markdown, ready for docs/performance.md."""
    print(f"\n{title}\n")
    for row in (header, ["-"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
