import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.db import connection

from core.commands import OperatorCommand
from core.encryption import check_secret
from core.models import SecretCheck
from crawlme.ops.backup.dump import dump
from crawlme.ops.secrets.private_file import private_file


class Command(OperatorCommand):
    help = "Write all data, and the secret, to one file. The service can go on running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="a new file, or - for standard output")

    def prepare(self) -> None:
        """Does not migrate, so that a new release can back up the data before it changes them."""
        if SecretCheck._meta.db_table not in connection.introspection.table_names():
            raise CommandError("There is no data here. Check DATABASE_URL and CRAWLME_DATA_DIR.")
        check_secret()

    def handle(self, *, file: str, **_: Any) -> None:
        try:
            if file == "-":
                if sys.stdout.isatty():
                    raise CommandError("Send the backup to a file or a pipe, not to a terminal.")
                dump(sys.stdout.buffer)
                sys.stdout.buffer.flush()
                return
            if Path(file).exists():
                raise CommandError(f"{file} exists already. Name a new file.")
            # The other way takes a hard link, which network shares and USB drives may not have.
            with private_file(Path(file), replace=True) as target:
                rows = dump(target)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
        self.stdout.write(f"Wrote {rows:,} rows to {file}. It holds the secret: keep it private.")
