from argparse import ArgumentParser
from typing import Any

from accounts.access import blocked_hosts
from core.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Block hosts, with their subdomains, for every account."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("hosts", nargs="+", metavar="host")
        parser.add_argument("--note", default="", help="why; only admins see it")
        parser.add_argument("--remove", action="store_true", help="take them off the list")

    def handle(self, *, hosts: list[str], note: str, remove: bool, **_: Any) -> None:
        if remove:
            self.stdout.write(f"Off the list: {blocked_hosts.unblock(hosts).text}")
        else:
            self.stdout.write(f"Blocked, with subdomains: {blocked_hosts.block(hosts, note).text}")
