from typing import Any

from django.core.management import CommandError

from core import audit
from core.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Check that credits are exact and that every accepted URL can end. Exit 1 on a breach."

    def handle(self, **_: Any) -> None:
        found = 0
        for breach in audit.breaches():
            self.stdout.write(breach)
            found += 1
        if found:
            raise CommandError(f"Breaches found: {found}.")
        self.stdout.write("The audit found no breach.")
