from collections.abc import Iterator
from typing import Any

from django.core.management import CommandError

from core import audit
from core.commands import OperatorCommand
from crawlme.ops import scheduled_audit


class Command(OperatorCommand):
    help = "Check that credits are exact and that every accepted URL can end. Exit 1 on a breach."

    def handle(self, **_: Any) -> None:
        count, quoted = scheduled_audit.summarize(self._printed_breaches())
        scheduled_audit.report(count, quoted)
        if count:
            raise CommandError(f"Breaches found: {count}.")
        self.stdout.write("The audit found no breach.")

    def _printed_breaches(self) -> Iterator[str]:
        for breach in audit.breaches():
            self.stdout.write(breach)
            yield breach
