from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate

from core.db import schema


def promise_queued_rows(**_: Any) -> None:
    """It takes routing, and so the newest tables, which a migration itself cannot count on."""
    from submissions.ordering import promises

    if schema.is_current():
        promises.make_missing()


class SubmissionsConfig(AppConfig):
    name = "submissions"

    def ready(self) -> None:
        post_migrate.connect(promise_queued_rows, sender=self)
