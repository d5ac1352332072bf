import os
import subprocess
import sys
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from core.commands import OperatorCommand
from core.db import sql
from crawlme.ops.backup.load import load
from crawlme.ops.serve import data_folder


class Command(OperatorCommand):
    help = "Move the data folder's embedded store to the empty database at DATABASE_URL."

    def prepare(self) -> None:
        if not sql.POSTGRES:
            raise CommandError("Set DATABASE_URL to the empty database that the data should go to.")
        if not settings.EMBEDDED_STORE.exists():
            raise CommandError(f"There is no embedded store in {settings.DATA_DIR}.")
        data_folder.claim()

    def handle(self, **_: Any) -> None:
        store = settings.EMBEDDED_STORE
        # A process of its own, because `core.db.sql` speaks to one kind of store.
        with subprocess.Popen(
            [sys.executable, "-m", "crawlme", "backup", "-"],
            env={**os.environ, "DATABASE_URL": ""},
            stdout=subprocess.PIPE,
        ) as backup:
            assert backup.stdout
            try:
                rows = load(backup.stdout, is_current=True)
            finally:
                backup.kill()
        # Started by mistake, the old store would send its queue again and take orders of its own.
        for file in list(store.parent.glob(f"{store.name}*")):
            file.rename(file.with_name(f"moved-{file.name}"))
        self.stdout.write(f"Moved {rows:,} rows. The old store is kept as moved-{store.name}.")
