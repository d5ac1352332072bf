from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from core.jobs.heartbeat import NAMES
from crawlme.ops.monitoring import readiness


class Command(BaseCommand):
    help = "Say which parts are working, as /readyz does. Exit 1 if one is not."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--part", action="append", choices=["database", "redis", "queue", *NAMES]
        )

    def handle(self, *, part: list[str] | None, **_: Any) -> None:
        parts = readiness.parts()
        asked = {name: parts.get(name, False) for name in part or parts}
        for name, works in asked.items():
            self.stdout.write(f"{name}: {'ok' if works else 'down'}")
        if not all(asked.values()):
            raise CommandError("A part is down.")
