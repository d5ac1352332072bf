"""The product as a process."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from tests.support.stores import free_port, wait_until

ROOT = Path(__file__).parents[2]
MANAGE = [sys.executable, str(ROOT / "manage.py")]


def environment(stores=None, **extra):
    """Without `stores`, a child works on the test's own database."""
    own = stores.environment if stores else {}
    return {**os.environ, "DJANGO_SETTINGS_MODULE": "crawlme.settings", **own, **extra}


def crawlme(*arguments, stores=None, check=True, **env):
    """Run a command in a process of its own."""
    done = subprocess.run(
        [*MANAGE, *map(str, arguments)],
        env=environment(stores, **env),
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def runs(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def kill(processes):
    """One may have ended already, because its parent did."""
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class Service:
    """`crawlme serve` on a free port."""

    def __init__(self, *arguments, stores=None, program=MANAGE, **env):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = Path(tempfile.mkstemp(prefix="crawlme-serve-")[1])
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, "serve", "--port", str(self.port), *arguments],
                env=environment(stores, **env),
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        if not {"worker", "beat"} & set(arguments):
            try:
                wait_until(self.is_up, 120, "the service to start")
            except BaseException:
                self.process.kill()
                print(self.output)
                raise

    @property
    def output(self):
        return self.log.read_text()

    def is_up(self):
        assert self.process.poll() is None, self.output
        try:
            return requests.get(f"{self.url}/healthz", timeout=10).ok
        except requests.RequestException:
            return False

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def crash(self):
        """Kill all of its processes, and wait until none runs."""
        processes = [psutil.Process(self.process.pid), *self.descendants()]
        kill(processes)
        wait_until(lambda: not any(map(runs, processes)), what="the service to die")

    def stop(self):
        self.process.terminate()
        self.process.wait(90)
