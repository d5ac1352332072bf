from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from billing import sale
from core import options
from core.commands import OperatorCommand
from core.money import format_credits, parse_credits


class Command(OperatorCommand):
    help = "Put a pack of credits on sale."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--credits", required=True)
        parser.add_argument("--price", required=True, help="before tax, such as 19.00")
        parser.add_argument("--currency", default="", help="by default, the option `currency`")

    def handle(self, *, name: str, credits: str, price: str, currency: str, **_: Any) -> None:
        usual = options.current().currency
        pack = sale.new_pack(name, parse_credits(credits), price, currency or usual)
        pack.save()
        self.stdout.write(
            f"{pack}: {format_credits(pack.credits)} credits for {pack.price_in_words}."
        )
        if not settings.STRIPE_KEY:
            self.stdout.write("It goes on sale once the service runs with CRAWLME_STRIPE_KEY.")
        if pack.currency != usual:
            self.stdout.write(f"The margin is in {usual.upper()}; the option `currency` sets that.")
