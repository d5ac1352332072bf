from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate

from core.db import sql


def guard_ledger(**_: Any) -> None:
    """After every migration, because SQLite drops a table's triggers when it alters the table.

    The one change that it lets through is that a note is emptied, which closing an account needs.
    """
    figures = "{0}.id, {0}.account_id, {0}.kind, {0}.amount, {0}.balance_after, {0}.created_at"
    row = f"({figures}, coalesce({{0}}.charge_id, 0))".format
    only_note_goes = f"OLD.note <> '' AND NEW.note = '' AND {row('OLD')} = {row('NEW')}"
    sql.make_append_only("accounts_ledgerentry", but_for=only_note_goes)


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        post_migrate.connect(guard_ledger, sender=self)
