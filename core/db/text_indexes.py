"""Indexes for `icontains`, on a PostgreSQL server that has the pg_trgm extension."""

import logging
from typing import Any

from django.db import DatabaseError, migrations, transaction
from django.db.models import Q

from core.db.schema import BEYOND_MODELS

logger = logging.getLogger(__name__)


def add(table: str, column: str) -> migrations.RunPython:
    """A migration's step. Empty values are left out, so search with `containing`."""
    name = f"{table}_{column}_text"

    def create(_apps: Any, editor: Any) -> None:
        if editor.connection.vendor != "postgresql":
            return
        # Without these, the planner takes every text to be rare, and sorts all the matches.
        editor.execute(f"CREATE STATISTICS {name} ON (upper({column}::text)) FROM {table}")
        try:
            with transaction.atomic(editor.connection.alias):
                editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
                # Each search reads the whole list of pending entries, so that is kept short.
                editor.execute(
                    f"CREATE INDEX {name} ON {table} USING gin (upper({column}::text) gin_trgm_ops)"
                    f" WITH (gin_pending_list_limit = 256) WHERE {column} > ''"
                )
        except DatabaseError as error:
            logger.warning("Searches in %s.%s will have no index: %s", table, column, error)
        editor.execute(f"ANALYZE {table}")

    def drop(_apps: Any, editor: Any) -> None:
        if editor.connection.vendor == "postgresql":
            editor.execute(f"DROP INDEX IF EXISTS {name}")
            editor.execute(f"DROP STATISTICS {name}")

    return migrations.RunPython(create, drop, hints=BEYOND_MODELS)


def containing(column: str, text: str) -> Q:
    return Q(**{f"{column}__gt": "", f"{column}__icontains": text})
