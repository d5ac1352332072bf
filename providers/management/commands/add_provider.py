import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from core.commands import OperatorCommand
from providers.connections import checks
from providers.connections.setup import add_provider
from providers.engines import parse


class Command(OperatorCommand):
    help = "Add an active provider for every live account."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind")
        parser.add_argument("--config", default="{}", metavar="JSON")
        parser.add_argument(
            "--engines",
            default="",
            metavar="NAMES",
            help="The engines that it reaches, such as google,bing, if its kind states none.",
        )

    def handle(self, *, kind: str, config: str, engines: str, **_: Any) -> None:
        try:
            settings = json.loads(config)
        except ValueError as error:
            raise CommandError(f"--config is not valid JSON: {error}.") from None
        if not isinstance(settings, dict):
            raise CommandError("--config must be a JSON object.")
        provider = add_provider(kind, settings, engines=parse(engines.replace(",", " ").split()))
        self.stdout.write(f"Added provider {provider.pk}: {provider}.")
        if provider.adapter_class.bills:
            checks.test(provider)
        if provider.check_message:
            self.stdout.write(provider.check_message)
