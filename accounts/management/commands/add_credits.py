from argparse import ArgumentParser
from typing import Any

from accounts import ledger
from accounts.lifecycle import account_named
from core.commands import OperatorCommand
from core.money import format_credits, parse_credits


class Command(OperatorCommand):
    help = "Add credits to an account; a negative amount removes them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("amount")
        parser.add_argument("--note", default="", help="shown in the account's transactions")

    def handle(self, *, name: str, amount: str, note: str, **_: Any) -> None:
        account = account_named(name)
        balance = ledger.adjust(account, parse_credits(amount), note)
        self.stdout.write(f"{account} now has {format_credits(balance)} credits.")
