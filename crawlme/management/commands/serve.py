import gc
import logging
import os
import shutil
import socket
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.urls import get_resolver

from core.commands import OperatorCommand
from core.db import schema, sql
from core.jobs.broker import empty_file_queues
from core.jobs.tasks import Queue
from crawlme.ops.serve import data_folder, first_start, only_web, processes
from crawlme.ops.serve.supervisor import supervise

logger = logging.getLogger(__name__)


class Command(OperatorCommand):
    help = "Migrate, then run the web server, the workers and beat until SIGTERM or Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--workers", type=int, default=1, help="web processes")
        parser.add_argument("--only", choices=["web", "worker", "beat"])

    def prepare(self) -> None:
        data_folder.share()
        super().prepare()

    def handle(self, *, host: str, port: int, workers: int, only: str | None, **_: Any) -> None:
        name = f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS.append(name)
        settings.LISTENING_URL = f"http://{name}:{port}"
        jobs: dict[str, Callable[[], None]] = {}
        if only in (None, "web"):
            self._prepare_web(host, port, workers)
            jobs["web"] = partial(processes.run_web, host, port, workers)
        if only in (None, "worker"):
            jobs |= {f"{queue} worker": partial(processes.run_worker, queue) for queue in Queue}
        if only in (None, "beat"):
            jobs["beat"] = processes.run_beat
        if only is None:
            empty_file_queues()
        logging.captureWarnings(True)
        sql.disconnect()
        self.stdout.flush()
        # What is loaded by now is shared with the children; the collector would copy it.
        gc.freeze()
        supervise(jobs)

    def _prepare_web(self, host: str, port: int, workers: int) -> None:
        if workers < 1:
            raise CommandError("--workers must be at least 1.")
        _check_port(host, port)
        if not settings.REDIS_URL:
            only_web.claim(workers)
        url = settings.PUBLIC_URL or settings.LISTENING_URL
        for urlconf in (settings.API_URLCONF, settings.ROOT_URLCONF):
            get_resolver(urlconf).reverse_dict  # noqa: B018 - imports the views before the fork
        if url.startswith("https:") and not settings.TRUSTED_PROXIES:
            logger.warning(
                "CRAWLME_TRUSTED_PROXIES is not set, so every visitor will seem to come from the"
                " proxy's address, and to use plain HTTP."
            )
        command = "crawlme" if shutil.which("crawlme") else os.path.relpath(sys.argv[0])
        with schema.setup_lock():
            welcome = first_start.set_up(url, command)
        self.stdout.write(f"{welcome}\nServing on {url}".lstrip("\n"))


def _check_port(host: str, port: int) -> None:
    """Granian shares a port that is in use instead of failing."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}") from None
