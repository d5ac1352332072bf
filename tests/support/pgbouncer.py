"""PgBouncer before the test's own database, with every setting at its default."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.stores import free_port, listens, wait_until

POOL_SIZE = 20


@contextmanager
def pgbouncer():
    """Yields the address to connect to."""
    server, port = urlsplit(os.environ["DATABASE_URL"]), free_port()
    password = server.password or "pooled"
    with tempfile.TemporaryDirectory(prefix="crawlme-pgbouncer-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{server.username}" "{password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={server.hostname} port={server.port or 5432}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_file = {folder / 'users'}\n"
        )
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        user = ["--user", "nobody"] if os.geteuid() == 0 else []  # It refuses to run as root.
        with subprocess.Popen([program, *user, folder / "pgbouncer.ini"]) as process:
            try:
                wait_until(lambda: listens(port), what="PgBouncer")
                netloc = f"{server.username}:{password}@127.0.0.1:{port}"
                yield server._replace(netloc=netloc).geturl()
            finally:
                process.kill()
