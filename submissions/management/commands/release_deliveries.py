from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from core.commands import OperatorCommand
from submissions.queue.restores import release, search


class Command(OperatorCommand):
    help = "After a restore: search the paid providers for URLs that they have, and send the rest."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--anyway",
            action="store_true",
            help="release even if a provider could not be searched, and may bill again",
        )

    def handle(self, *, anyway: bool, **_: Any) -> None:
        restore = release.held()
        complete = search.run(restore)
        for line in search.describe(restore):
            self.stdout.write(line)
        if not (complete or anyway):
            raise CommandError(
                "Deliveries are still held, as the search is not complete. Run this again, or"
                " add --anyway to risk paying twice."
            )
        release.release(restore, None)
        self.stdout.write("Deliveries are released.")
