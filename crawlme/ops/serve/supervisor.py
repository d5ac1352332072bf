"""Keeps a set of child processes alive, and takes them down together."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

logger = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
SHUTDOWN_SECONDS = 60
RESTART_PAUSE_SECONDS = 1


def exit_with_parent(parent: int) -> None:
    """An orphan would keep the port, or work on beside the service that replaces it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True, name="parent-watch").start()


def supervise(jobs: Mapping[str, Callable[[], None]]) -> None:
    """Run until SIGTERM or Ctrl-C. Children are forked: the caller holds no thread or socket."""
    multiprocessing.current_process().name = "serve"
    stop_reader, stop_writer = os.pipe()
    for signum in STOP_SIGNALS:
        signal.signal(signum, lambda *_: os.write(stop_writer, b"."))
    children = {name: _start(name, job) for name, job in jobs.items()}
    while stop_reader not in wait(
        [stop_reader, *(child.sentinel for child in children.values())], 1
    ):
        if dead := [name for name, child in children.items() if not child.is_alive()]:
            time.sleep(RESTART_PAUSE_SECONDS)
        for name in dead:
            logger.error("%s exited with code %s; restarting it", name, children[name].exitcode)
            children[name] = _start(name, jobs[name])
    for child in children.values():
        child.terminate()
    deadline = time.monotonic() + SHUTDOWN_SECONDS
    for child in children.values():
        child.join(max(0, deadline - time.monotonic()))
        child.kill()


def _start(name: str, job: Callable[[], None]) -> BaseProcess:
    parent = os.getpid()

    def run() -> None:
        # Out of the terminal's group, so that Ctrl-C arrives once, from the supervisor.
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        for signum in STOP_SIGNALS:
            signal.signal(signum, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        exit_with_parent(parent)
        job()

    child = multiprocessing.get_context("fork").Process(target=run, name=name)
    # Until the child has its own handlers, ours would swallow a signal that is meant for it.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    child.start()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    return child
