from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate

from core.db import sql


def guard_ledger(**_: Any) -> None:
    # After every migration, because SQLite drops a table's triggers when it alters the table.
    sql.make_append_only("accounts_ledgerentry")


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        post_migrate.connect(guard_ledger, sender=self)
