"""Brings the database up to date, however many processes start at once."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from core.db import sql

SETUP_LOCK = -1  # The advisory locks of `sql.reserve_ids` are positive.


@contextmanager
def setup_lock() -> Iterator[None]:
    if sql.POSTGRES:
        sql.execute("SELECT pg_advisory_lock(%s)", [SETUP_LOCK])
        try:
            yield
        finally:
            sql.execute("SELECT pg_advisory_unlock(%s)", [SETUP_LOCK])
    else:
        with (settings.DATA_DIR / "setup.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def migrate() -> None:
    with setup_lock():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
