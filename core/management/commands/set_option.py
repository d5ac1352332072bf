from argparse import ArgumentParser
from typing import Any

from core import options
from core.commands import OperatorCommand


class Command(OperatorCommand):
    help = f"Change an option in every running process. Options: {', '.join(options.FIELDS)}."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("value")

    def handle(self, *, name: str, value: str, **_: Any) -> None:
        options.set_option(name, value)
        self.stdout.write(f"{name} = {value}")
