from typing import Any

from django.conf import settings

from core.commands import OperatorCommand
from crawlme.ops.secrets.rotation import rotate
from crawlme.ops.serve import data_folder


class Command(OperatorCommand):
    help = "Encrypt every stored credential with a new secret."

    def handle(self, **_: Any) -> None:
        if settings.SECRET_FILE:
            data_folder.claim()  # A running process would not learn the new one.
        self.stdout.write(f"Values encrypted with the new secret: {rotate():,}.")
        if not settings.SECRET_FILE:
            self.stdout.write("CRAWLME_OLD_SECRET_KEY can now be removed.")
