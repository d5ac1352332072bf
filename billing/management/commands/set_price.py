from argparse import ArgumentParser
from typing import Any

from accounts.lifecycle import account_named
from billing import prices
from core.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Give an account, and a reseller's customers with it, a price of its own."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("account")
        parser.add_argument("name", help=f"one of {', '.join(prices.NAMES)}")
        parser.add_argument("value", help='in credits; "" goes back to the option')

    def handle(self, *, account: str, name: str, value: str, **_: Any) -> None:
        prices.set_prices(found := account_named(account), {name: value})
        self.stdout.write(f"For {found}, {name} is now {value.strip() or 'as the option has it'}.")
