"""Brings the database up to date, however many processes start at once."""

import fcntl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model

from core.db import sql
from core.errors import Refusal

Migration = tuple[str, str]

# Libraries that earlier releases used. Their tables held nothing that must last.
RETIRED_APPS = {"axes"}
# The `hints` of a step that builds something which no model describes.
BEYOND_MODELS = {"beyond_models": True}
SETUP_LOCK = -1  # The advisory locks of `reserve_ids` are positive.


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
        if not is_current():
            History().create_if_new()
            _run_migrate_command()


def is_current() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


class History:
    """The migrations, for data that stands at an earlier one. Django has no public call for it."""

    def __init__(self) -> None:
        self._executor = MigrationExecutor(connection, _as_if_committed)
        self._loader = self._executor.loader

    def latest(self, applied: Iterable[Migration] | None = None) -> list[Migration]:
        """Each app's last among these, or among those that the database has had."""
        applied = set(self._loader.applied_migrations if applied is None else applied)
        applied = {name for name in applied if name[0] not in RETIRED_APPS}
        if unknown := sorted(applied - self._loader.graph.nodes.keys()):
            raise Refusal(
                f"This data comes from a later release of CrawlMe, with {'.'.join(unknown[0])}."
                " Use that release or a newer one."
            )
        nodes = self._loader.graph.node_map
        return sorted(
            name
            for name in applied
            if not any(
                child.key in applied and child.key[0] == name[0] for child in nodes[name].children
            )
        )

    def models_at(self, migrations: list[Migration]) -> list[type[Model]]:
        apps = self._loader.project_state(migrations).apps
        return apps.get_models(include_auto_created=True)

    def migrate_to(self, migrations: list[Migration]) -> None:
        if not (migrations == self._loader.graph.leaf_nodes() and self.create_if_new()):
            self._executor.migrate(migrations)

    def create_if_new(self) -> bool:
        """Build this release's tables at once: replaying migrations takes ten times as long."""
        if self._loader.applied_migrations:
            return False
        plan = self._executor.migration_plan(self._loader.graph.leaf_nodes(), clean_start=True)
        state = self._loader.project_state()
        with connection.schema_editor() as editor:
            for model in state.apps.get_models():
                editor.create_model(model)
            for migration, _ in plan:
                for step in migration.operations:
                    if getattr(step, "hints", None) == BEYOND_MODELS:
                        step.database_forwards(migration.app_label, editor, state, state)
                self._executor.recorder.record_applied(migration.app_label, migration.name)
        return True

    def migrate_to_this_release(self) -> None:
        """Unlike `migrate`, it works inside a transaction that has written rows."""
        self.migrate_to(self._loader.graph.leaf_nodes())
        _run_migrate_command()  # With nothing left to apply, it only sends `post_migrate`.


def _run_migrate_command() -> None:
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _as_if_committed(step: str, *_: Any) -> None:
    # PostgreSQL alters no table whose deferred checks are still to come.
    if step == "apply_success" and sql.POSTGRES:
        connection.check_constraints()
