"""A new installation with its stand-ins, set up as an operator would."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from tests.support.providers.google import GoogleApis
from tests.support.providers.indexnow import CustomerSite
from tests.support.service import ROOT, Service, environment
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import Stores
from tests.support.stripe_stand_in import Stripe

ACCOUNTS = {
    "agency": ["--role", "reseller", "--sandbox", "--credits", "500"],
    "shop": ["--reseller", "agency", "--sandbox", "--credits", "100"],
    "owner": ["--credits", "100"],
    "lender": ["--role", "reseller", "--credits", "100"],
    "operator": ["--role", "admin"],
    "payer": [],
    "told": ["--credits", "100"],
    "broke": ["--sandbox"],
    "barred": ["--no-api"],
}
OPTIONS = {"rate_limit_per_minute": "100000", "url_price": "1.25", "crawl_page_price": "0.5"}
# Starting the program takes longer than any of its commands, so one process runs several.
RUN_COMMANDS = """
import json, sys
from django.core.management import call_command
for command in json.load(sys.stdin):
    call_command(*command)
"""


class Installation:
    def __init__(self, checkout, stores, stack):
        python = sys.executable if checkout == ROOT else str(checkout / ".venv/bin/python")
        self.program, self.stores = [python, str(checkout / "manage.py")], stores
        self.site = stack.enter_context(CustomerSite())
        self.receiver = stack.enter_context(StandIn(lambda call: Answer(204)))
        self.google = stack.enter_context(GoogleApis(f"{self.site.origin()}/"))
        self.stripe = stack.enter_context(Stripe())
        printed = self.run(
            *(["create_account", name, *options] for name, options in ACCOUNTS.items()),
            *(["set_option", *option] for option in OPTIONS.items()),
            ["add_provider", "google", "--config", json.dumps({"endpoint": self.google.url})],
        )
        self.accounts = dict(zip(ACCOUNTS, map(json.loads, printed), strict=False))
        service = Service(stores=stores, program=self.program, **self.stripe.environment)
        stack.callback(service.log.unlink)
        stack.callback(service.stop)
        self.url = service.url

    def run(self, *commands):
        """Return the lines that they print."""
        return subprocess.check_output(
            [*self.program, "shell", "-v0", "-c", RUN_COMMANDS],
            input=json.dumps(commands),
            env=environment(self.stores),
            text=True,
        ).splitlines()


@contextmanager
def installed(checkout=ROOT):
    with ExitStack() as stack:
        stores = Stores.create()
        stack.callback(stores.destroy)
        yield Installation(checkout, stores, stack)
