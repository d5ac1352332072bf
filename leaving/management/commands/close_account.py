from argparse import ArgumentParser
from typing import Any

from accounts.lifecycle import account_named
from core.commands import OperatorCommand
from leaving import closing


class Command(OperatorCommand):
    help = "Close an account for good. The running service then ends its work and erases its data."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--with-customers", action="store_true", help="close a reseller's too")

    def handle(self, *, name: str, with_customers: bool, **_: Any) -> None:
        closing.close(account := account_named(name), None, with_customers=with_customers)
        self.stdout.write(
            f"{account} is closed. The workers erase its data once its work has ended."
        )
