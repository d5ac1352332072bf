import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from core.commands import OperatorCommand
from crawlme.ops.backup.load import load
from submissions.queue.restores import pause, release


class Command(OperatorCommand):
    help = "Load a backup into an empty database or data folder, with deliveries held."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="a backup, or - for standard input")

    def prepare(self) -> None:
        """The backup says which migrations its tables need."""

    def handle(self, *, file: str, **_: Any) -> None:
        try:
            with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
                rows = load(source)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        self.stdout.write(f"Restored {rows:,} rows.\n\n{pause.briefing(release.held())}")
