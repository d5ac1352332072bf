from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from core.commands import OperatorCommand
from core.db import sql
from submissions.queue.restores import pause


class Command(OperatorCommand):
    help = "Hold deliveries as `restore` does, for data that was restored with other tools."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("moment", help="when the copy was made, like 2027-01-31T02:00Z")

    def handle(self, *, moment: str, **_: Any) -> None:
        try:
            backed_up_at = sql.aware(moment)
        except ValueError:
            raise CommandError("Write the moment like 2027-01-31T02:00Z.") from None
        if backed_up_at > timezone.now():
            raise CommandError("That moment is in the future. Without a zone, it is read as UTC.")
        self.stdout.write(pause.briefing(pause.begin(backed_up_at)))
