"""The installation under test, and the stand-ins around it."""

from contextlib import ExitStack
from functools import partial

from accounts.access.keys import issue_key
from accounts.lifecycle import create_account
from accounts.models import Role
from billing import sale
from core import options
from core.db import schema, sql
from providers.connections.setup import add_provider
from tests.support.concurrency import race
from tests.support.providers.indexnow import CustomerSite, IndexNowEngine
from tests.support.providers.paid import SpeedyIndexService
from tests.support.service import Service
from tests.support.stand_in import Answer
from tests.support.stripe_stand_in import Stripe
from tests.support.webhooks import Receiver
from webhooks.endpoints import create_endpoint

LEASE_SECONDS = 3
CREDITS = 1_000_000_00
PAGES = 30
PACK_CREDITS = 1000_00
KEYLESS_HOST = "keyless.example.com"
OPTIONS = {
    "lease_seconds": LEASE_SECONDS,
    "retry_seconds": 0.1,
    "poll_seconds": 0.1,
    "maximum_attempts": 100,
    "rate_limit_per_minute": 1_000_000,
    # So that only the idempotency key stands between a retry and a second charge.
    "duplicate_window_seconds": 0,
}


class Site(CustomerSite):
    """`/crawl/0` leads to `PAGES` pages in all."""

    def answer(self, call):
        if call.path.startswith("/crawl/"):
            number = int(call.path.rsplit("/", 1)[1])
            children = [child for child in (2 * number + 1, 2 * number + 2) if child < PAGES]
            links = "".join(f'<a href="{child}">{child}</a>' for child in children)
            return Answer(200, f"<title>{number}</title>{links}", {"Content-Type": "text/html"})
        return Answer(404) if call.host == KEYLESS_HOST else super().answer(call)


class World(ExitStack):
    """`direct` sends to IndexNow; the agency's two customers share a pool and a paid provider.

    IndexNow would take their URLs too, and must never stand in for the paid one.
    """

    def __init__(self, program, postgres, redis):
        super().__init__()
        self.program, self.postgres, self.redis = program, postgres, redis
        self.services = []

    def set_up(self):
        schema.migrate()
        self.callback(sql.disconnect)
        for name, value in OPTIONS.items():
            options.set_option(name, value)
        account = partial(create_account, api_access=True, credits=CREDITS)
        self.direct, self.agency = account("direct"), account("agency", role=Role.RESELLER)
        self.customers = [account(name, reseller=self.agency) for name in ("north", "south")]
        self.keys = {caller: issue_key(caller) for caller in (self.direct, *self.customers)}
        self.site = self.enter_context(Site(*(caller.indexnow_key for caller in self.keys)))
        self.engine = self.enter_context(IndexNowEngine())
        self.paid = self.enter_context(SpeedyIndexService())
        add = partial(add_provider, calls_per_minute=1_000_000)
        add(self.engine.kind, self.engine.config)
        add(self.paid.kind, self.paid.config).accounts.add(self.agency)
        self.receiver = self.enter_context(Receiver())
        create_endpoint(self.direct, self.receiver.address)
        create_endpoint(self.agency, self.receiver.address, include_customers=True)

        self.stripe = self.enter_context(Stripe())
        self.stripe.page_size = 100
        sale.new_pack("starter", PACK_CREDITS, "19.00", "usd").save()

        self.callback(lambda: race(*(service.stop for service in self.services)))
        self.workers = [self.serve("worker"), self.serve("worker")]
        self.beat = self.serve("beat")
        self.web = self.serve("web", "--workers", "2" if self.redis else "1")

    def serve(self, *arguments):
        self.services.append(
            Service("--only", *arguments, program=self.program, **self.stripe.environment)
        )
        return self.services[-1]
