"""What each child of `serve` runs."""

import gc
import logging
import multiprocessing
import os
import resource
import signal
import sys
import warnings
from contextlib import suppress
from functools import partial
from typing import Any

from celery import signals
from celery.beat import Service
from celery.exceptions import SecurityWarning
from django.conf import settings
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels
from granian.server.mp import WorkerProcess

from core.jobs import runner, tasks
from crawlme import wsgi
from crawlme.celery import build_app
from crawlme.ops.monitoring import metrics
from crawlme.ops.serve.beat import Scheduler
from crawlme.ops.serve.supervisor import exit_with_parent

# Many more threads than database connections: a stalled upload holds a thread but no connection.
WEB_THREADS = 64
# A request that finds this many waiting, and still does a second later, gets a 503.
WEB_QUEUE = 128
WORKER_THREADS = {
    tasks.Queue.DELIVERIES: settings.DELIVERY_THREADS,
    tasks.Queue.CRAWLS: 8,
    # For purges, and for looking at what is due. Each kind of job has threads of its own.
    tasks.Queue.JOBS: 40,
}


def run_web(host: str, port: int, workers: int) -> None:
    # Granian would start a new interpreter for each worker, without what `serve` has prepared.
    WorkerProcess._spawn_method = "fork"
    server = Granian(
        "crawlme",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        workers=workers,
        blocking_threads=WEB_THREADS,
        backpressure=WEB_QUEUE,
        http=HTTPModes.http1,
        # Each connection has a buffer, of 400 KB by default.
        http1_settings=HTTP1Settings(max_buffer_size=2**16),
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=30,
        log_level=LogLevels.error,
        log_dictconfig={"handlers": {}, "loggers": {"_granian": {"propagate": True}}},
    )
    server.serve(target_loader=partial(_load_web, os.getpid()), wrap_loader=False)


def _load_web(parent: int) -> Any:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The inherited handler would swallow it.
    exit_with_parent(parent)
    multiprocessing.current_process().name = "web"
    metrics.keep_flushing()
    # A request beside a busy export waits this long for the interpreter, after each of its queries.
    sys.setswitchinterval(0.0005)
    return wsgi.application()


def run_worker(queue: tasks.Queue) -> None:
    _keep_our_logging()
    # Hundreds of turns can wait on slow hosts at once, each with its sockets.
    with suppress(ValueError):  # macOS refuses a limit of "unlimited".
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    gc.set_threshold(5000)  # Rows are handled by the hundred, and freed without the collector.
    metrics.keep_flushing()
    signals.worker_shutting_down.connect(lambda **_: tasks.stopping.set(), weak=False)
    # Beat's first tick is a whole interval away, which a restart would put off again and again.
    signals.worker_ready.connect(lambda **_: tasks.wake_all(queue), weak=False)
    worker: Any = build_app().Worker(
        hostname=f"{queue}-{os.getpid()}",
        queues=[queue.value],
        pool_cls="threads",
        concurrency=WORKER_THREADS[queue],
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    runner.finish_turns()


def run_beat() -> None:
    _keep_our_logging()
    Service(build_app(), scheduler_cls=Scheduler).start()


def _keep_our_logging() -> None:
    signals.setup_logging.connect(lambda **_: None, weak=False)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Celery prints its farewell past any logger.
    logging.getLogger("celery.apps.worker").setLevel(logging.ERROR)
    # Messages are JSON, so Celery's warnings about who unpickles them do not apply.
    warnings.filterwarnings("ignore", category=SecurityWarning)
