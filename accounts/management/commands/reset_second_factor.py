from argparse import ArgumentParser
from typing import Any

from accounts.people import users
from core.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Remove a person's authenticator app, passkeys and recovery codes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the name that the person signs in with")

    def handle(self, *, name: str, **_: Any) -> None:
        user = users.named(name)
        users.reset_second_factor(user)
        then = ", and then sets up a new one" if users.needs_second_factor(user) else ""
        self.stdout.write(f"{user} has no second factor now, signs in with the password{then}.")
