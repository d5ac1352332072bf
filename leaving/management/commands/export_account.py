import os
from argparse import ArgumentParser
from functools import partial
from typing import Any

from accounts.lifecycle import account_named
from core import exports
from core.commands import OperatorCommand
from core.errors import Refusal
from leaving import export


class Command(OperatorCommand):
    help = "Write everything of an account to a new ZIP file, as its owner can in the dashboard."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("file")
        parser.add_argument("--format", choices=list(exports.MEDIA), default="csv", dest="kind")

    def handle(self, *, name: str, file: str, kind: str, **_: Any) -> None:
        account = account_named(name)
        try:
            with open(file, "xb", opener=partial(os.open, mode=0o600)) as target:
                target.writelines(export.zipped(account, kind))
        except OSError as error:
            raise Refusal(f"{file} cannot be written: {error.strerror}.") from None
        self.stdout.write(f"Wrote {file}.")
