"""A PostgreSQL server of the drill's own, which it may crash."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.stores import free_port


class Postgres:
    def __enter__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        pg_ctl = found[-1] if found else shutil.which("pg_ctl")
        if not pg_ctl:
            raise SystemExit("The drill needs PostgreSQL's pg_ctl, or else `--store embedded`.")
        self.folder = Path(tempfile.mkdtemp(prefix="crawlme-postgres-"))
        self.command = [pg_ctl, "--silent", "-D", self.folder / "data"]
        self.owner = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self.owner:
            shutil.chown(self.folder, self.owner)
        self.port = free_port()
        self.url = f"postgres://crawlme@127.0.0.1:{self.port}/postgres"
        self._control("initdb", "-o", "-U crawlme -A trust -E UTF8 --locale C -N")
        self.start()
        return self

    def start(self):
        options = f"-p {self.port} -k {self.folder} -h 127.0.0.1 -c max_connections=200"
        self._control("start", "-l", self.folder / "log", "-o", options)

    def stop(self, mode):
        self._control("stop", "-m", mode)

    def _control(self, *arguments):
        subprocess.run([*self.command, *arguments], user=self.owner, cwd="/", check=True)

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder)
