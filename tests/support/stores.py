"""Throwaway stores: a data folder, and a database and a Redis if the run has DATABASE_URL."""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

# xdist's workers inherit the environment after `tests.settings` has changed it.
SERVER_URL = os.environ.setdefault("TEST_SERVER_URL", os.environ.get("DATABASE_URL", ""))
PINNED = "*.example.com=127.0.0.1,example.com=127.0.0.1,*.test=127.0.0.1,*.example=127.0.0.1"


def free_port():
    """For a minute, no other test is given it: a closed connection lingers on it so long."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()):
            listener.accept()[0].close()
        return listener.getsockname()[1]


def wait_until(condition, seconds=60, what="the condition"):
    """Return the first true result. It asks ever less often, which spares the rate limit too."""
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"Timed out waiting for {what}"
        time.sleep(min(max(0.03, waited / 10), 1))
    return result


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class RedisServer:
    """With `tls`, a certificate and its key, it speaks nothing else."""

    def __init__(self, tls=None):
        self.port, self.tls = free_port(), tls
        self.url = f"{'rediss' if tls else 'redis'}://127.0.0.1:{self.port}/0"
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        if self.tls:
            command += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            command += ["--tls-cert-file", self.tls[0], "--tls-key-file", self.tls[1]]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(lambda: listens(self.port), what="Redis")

    def stop(self):
        self.process.kill()
        self.process.wait()


@dataclass
class Stores:
    folder: Path
    database: str | None = None
    redis: RedisServer | None = None

    @classmethod
    def create(cls, production=bool(SERVER_URL)):
        stores = cls(Path(tempfile.mkdtemp(prefix="crawlme-test-")))
        if production:
            stores.database = f"crawlme_test_{uuid.uuid4().hex}"
            on_server(f"CREATE DATABASE {stores.database}")
            stores.redis = RedisServer()
        atexit.register(stores.destroy)
        return stores

    @property
    def environment(self):
        database_url = urlsplit(SERVER_URL)._replace(path=f"/{self.database}").geturl()
        return {
            "CRAWLME_DATA_DIR": str(self.folder),
            "CRAWLME_RESOLVE": PINNED,
            "CRAWLME_PUBLIC_URL": "",
            "CRAWLME_SECRET_KEY": "",
            "DATABASE_URL": database_url if self.database else "",
            "REDIS_URL": self.redis.url if self.redis else "",
        }

    def destroy(self):
        atexit.unregister(self.destroy)
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.database:
            self.redis.stop()
            on_server(f"DROP DATABASE {self.database} WITH (FORCE)")


def on_server(statement):
    with psycopg.connect(SERVER_URL, autocommit=True) as server:
        server.execute(statement)
