"""Tests commit for real, so the stores are emptied between them."""

import sqlite3
from contextlib import closing
from functools import cache

import redis
from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction

from core import options
from core.api import rate_limit
from core.db import schema, sql

KEPT = {"django_migrations", "django_content_type", "auth_permission"}


@cache
def _migrated_copy():
    schema.migrate()
    copy = sqlite3.connect(":memory:")
    if not sql.POSTGRES:
        connection.connection.backup(copy)
    return copy


def copy_migrated(folder):
    """Spares another installation on the embedded store its migrations."""
    if not sql.POSTGRES:
        with closing(sqlite3.connect(folder / settings.EMBEDDED_STORE.name)) as target:
            _migrated_copy().backup(target)


def reset():
    copy = _migrated_copy()
    if sql.POSTGRES:
        tables = set(connection.introspection.table_names()) - KEPT
        with transaction.atomic(), connection.cursor() as cursor:
            # Past the foreign keys and the ledger's guard; TRUNCATE is many times slower.
            cursor.execute("SET LOCAL session_replication_role = replica")
            cursor.execute(";".join(f"DELETE FROM {table}" for table in tables))
        with redis.Redis.from_url(settings.REDIS_URL) as client:
            client.flushall()
    else:
        connection.ensure_connection()
        copy.backup(connection.connection)
    ContentType.objects.clear_cache()
    options.forget()
    rate_limit.memory().reset()
