import json
from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from accounts.access.keys import issue_key
from accounts.lifecycle import account_named, create_account
from accounts.models import Role
from core.commands import OperatorCommand
from core.money import parse_credits


class Command(OperatorCommand):
    help = "Create an account, and print its id and keys as JSON."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", choices=Role.values, default=Role.CUSTOMER.value)
        parser.add_argument("--reseller", metavar="NAME", help="the reseller that manages it")
        parser.add_argument("--credits", default="0")
        parser.add_argument("--password", help="for the dashboard")
        parser.add_argument("--email", default="")
        parser.add_argument("--sandbox", action="store_true", help="reach no search engine")
        parser.add_argument("--no-api", action="store_true", help="the key gets 403 until approved")

    @transaction.atomic
    def handle(self, **given: Any) -> None:
        account = create_account(
            given["name"],
            role=given["role"],
            reseller=account_named(given["reseller"]) if given["reseller"] else None,
            email=given["email"],
            password=given["password"],
            sandbox=given["sandbox"],
            api_access=not given["no_api"],
            credits=parse_credits(given["credits"]),
        )
        keys = {"api_key": issue_key(account), "indexnow_key": account.indexnow_key}
        transaction.on_commit(
            lambda: self.stdout.write(json.dumps({"account_id": account.pk, **keys}))
        )
