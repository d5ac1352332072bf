"""Without Redis, the rate limit holds only if one web process serves the whole installation."""

from typing import Any

import psycopg
from django.conf import settings
from django.db import connection

from core.db import schema, sql
from core.errors import Refusal
from crawlme.ops.serve import data_folder

WHY = "Without REDIS_URL the rate limit is counted in one web process's memory."
WEB_LOCK = schema.SETUP_LOCK - 1

_held: list[psycopg.Connection[Any]] = []  # The lock lasts as long as its connection.


def claim(workers: int) -> None:
    if workers > 1:
        raise Refusal(f"--workers {workers} needs Redis. {WHY}")
    if not data_folder.claim_for_web():
        raise Refusal(f"Another server already uses {settings.DATA_DIR}. {WHY}")
    if sql.POSTGRES and not _claim_database():
        raise Refusal(f"Another server already uses this database. {WHY}")


def _claim_database() -> bool:
    own = psycopg.connect(**connection.get_connection_params(), autocommit=True)
    _held.append(own)
    # Or a machine that vanishes would keep its successor out for two hours.
    own.execute("SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5")
    return own.execute("SELECT pg_try_advisory_lock(%s)", [WEB_LOCK]).fetchone() == (True,)
