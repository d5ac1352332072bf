from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import OperationalError

from core.db import schema
from core.encryption import check_secret
from core.errors import Refusal


class OperatorCommand(BaseCommand):
    """Works on a new data folder too, and reports a refusal in one line."""

    requires_system_checks: list[str] = []

    def prepare(self) -> None:
        schema.migrate()
        check_secret()

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            self.prepare()
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        except OperationalError as error:
            raise CommandError(f"The database failed: {error}") from error
