"""For each kind of work: a reseller's customers flood it, and another tenant is not kept waiting.

The flood's jobs do not end until the test lets them, so a small job that ends has waited for none.
"""

import threading
from contextlib import ExitStack
from datetime import timedelta
from functools import cached_property, reduce

import pytest
from django.utils import timezone

from accounts.models import Role
from billing.models import Buyer, Method, Purchase
from core.db import sql
from core.jobs.runner import KINDS
from crawls import submitting
from crawls.models import CrawlSubmission
from imports import checking, control
from imports.sources import sitemaps, uploads
from leaving import closing
from providers.backlinks import tracking
from providers.connections import credentials, sites
from providers.connections.setup import add_provider
from providers.index_checks import buying, inspections
from providers.models import AwaitedReport, Credential, FollowUp, Notice
from sites import key_file
from tests.imports.support import previewed
from tests.support.accounts import AccountFactory, Api
from tests.support.providers.google import GoogleApis
from tests.support.providers.indexnow import IndexNowEngine
from tests.support.providers.paid import RapidService, SpeedyIndexService
from tests.support.sitemaps.documents import urlset
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import wait_until
from tests.support.stripe_stand_in import Stripe
from watches import control as watches
from watches.telling import bulletins, reports
from webhooks import endpoints

OPERATORS_OWN = {
    "accounts.check_hosts",
    "billing.catch_up",
    "crawlme.audit",
    "restores.search",
    "check_providers",
}
JOBS = {}  # By kind: makes one job for an account, and whether that waits on the account's host.


class World(StandIn):
    """Every account's site. Those of a reseller's customers answer nothing until `released`."""

    def __init__(self, stack):
        self.stack, self.released = stack, threading.Event()
        self.hanging = False
        super().__init__()

    def site(self, account):
        return self.origin(f"{'slow' if account.reseller_id else 'quick'}-{account.pk}.example.com")

    def answer(self, call):
        if call.host.startswith("slow") and self.hanging:
            self.released.wait()
        if call.path == "/sitemap.xml":
            return Answer(200, urlset(f"{self.origin(call.host)}/a"))
        if call.path.endswith(".txt"):
            return Answer(200, call.path[1:-4], {"Content-Type": "text/plain"})
        return Answer(200, '<!doctype html><a href="/a">A page</a>', {"Content-Type": "text/html"})

    def provider(self, stand_in):
        return add_provider(stand_in.kind, self.stack.enter_context(stand_in).config)

    @cached_property
    def indexnow(self):
        return self.provider(IndexNowEngine())

    @cached_property
    def paid(self):
        return self.provider(RapidService())

    @cached_property
    def seller(self):
        return self.provider(SpeedyIndexService())

    @cached_property
    def google(self):
        google = self.stack.enter_context(GoogleApis("sc-domain:example.com"))
        add_provider(google.kind, {"endpoint": google.url})
        return google

    def connect_google(self, account):
        Credential.objects.update(key_digest="")  # The stand-in has one key, to play everyone's.
        secret = self.google.config["service_account"]
        return credentials.connect(account, self.google.kind, secret)


def job(kind, *, waits_on_host):
    def register(make):
        JOBS[kind] = make, waits_on_host
        return make

    return register


@job("webhooks.send", waits_on_host=True)
def webhook(world, account):
    endpoints.send_test(endpoints.create_endpoint(account, f"{world.site(account)}/hook"))


@job("crawls.run", waits_on_host=True)
def crawl(world, account):
    body = {"url": world.site(account), "max_items": 5, "max_pages": 5}
    assert Api(account).post("/v1/crawls", body).status_code == 202


@job("crawls.finish_submissions", waits_on_host=False)
def crawl_submission(world, account):
    assert world.indexnow
    crawl(world, account)
    KINDS["crawls.run"].run_due()
    found = account.crawls.get()
    submitting._set_aside(found, submitting.offer(found), None, 0, key_id=None)
    CrawlSubmission.objects.update(due_at=timezone.now())


@job("crawls.record_pages", waits_on_host=False)
def ended_crawl(world, account):
    crawl(world, account)
    KINDS["crawls.run"].run_due()


@job("imports.check_before_paying", waits_on_host=True)
def import_to_check(world, account):
    checking.review(previewed(account, f"{world.site(account)}/a").pk, check_pages=True)


@job("leaving.close", waits_on_host=False)
def closure(world, account):
    closing.close(account, None)


@job("imports.read_file", waits_on_host=False)
def upload(world, account):
    uploads.receive(account.pk, [f"{world.site(account)}/a".encode()], "urls.txt")


@job("imports.read_sitemap", waits_on_host=True)
def sitemap(world, account):
    sitemaps.begin(account.pk, f"{world.site(account)}/sitemap.xml")


@job("imports.advance", waits_on_host=False)
def confirmed_import(world, account):
    assert world.indexnow
    control.confirm(previewed(account, f"{world.site(account)}/a").pk)


@job("imports.watch", waits_on_host=True)
def watch(world, account):
    watches.create(account.pk, f"{world.site(account)}/sitemap.xml")


@job("imports.check_pages", waits_on_host=True)
def page_check(world, account):
    assert world.indexnow
    assert Api(account).submit([f"{world.site(account)}/a"], check_pages=True).status_code < 300


@job("notify", waits_on_host=True)
def notice(world, account):
    now, site = timezone.now(), world.site(account)
    Notice.objects.create(
        account=account,
        provider=world.indexnow,
        action="update",
        base=f"{site}/",
        urls=[f"{site}/a"],
        due_at=now,
        created_at=now,
    )


@job("follow_up", waits_on_host=False)
def follow_up(world, account):
    urls = [f"{world.site(account)}/a"]
    FollowUp.objects.create(
        account=account, provider=world.paid, action="update", state={}, taken=urls, done=urls
    )


@job("fetch_index_reports", waits_on_host=False)
def report(world, account):
    urls = [f"{world.site(account)}/a"]
    state = {"job": "1", "size": 1}
    AwaitedReport.objects.create(
        account=account, provider=world.paid, state=state, urls=urls, due_at=timezone.now()
    )


@job("inspect_pages", waits_on_host=False)
def inspection(world, account):
    world.connect_google(account)
    assert inspections.ask(account.pk, [f"{world.site(account)}/a"]).queued


@job("read_search_data", waits_on_host=False)
def search_reading(world, account):
    world.connect_google(account)
    sites.check(sites.add(account.pk, world.site(account)))


@job("buy_index_checks", waits_on_host=False)
def bought_check(world, account):
    assert world.seller
    assert buying.buy(account.pk, [f"{world.site(account)}/a"], 100).urls


@job("check_backlinks", waits_on_host=True)
def backlink(world, account):
    tracking.track(account.pk, [(f"{world.site(account)}/", f"{world.site(account)}/a")])


@job("check_credentials", waits_on_host=False)
def credential(world, account):
    world.connect_google(account)
    Credential.objects.update(next_check_at=timezone.now())


@job("check_sites", waits_on_host=True)
def site(world, account):
    sites.add(account.pk, world.site(account))


@job("watches.tell", waits_on_host=False)
def bulletin(world, account):
    bulletins.set_mail(account, account, daily_mail=True, monthly_mail=True)


@job("watches.report", waits_on_host=False)
def monthly_report(world, account):
    reports.ask_for(sites.add(account.pk, world.site(account)), reports.months()[0])


@job("billing.reconcile", waits_on_host=False)
def purchase(world, account):
    figures = {"credits": 100, "price": 100, "currency": "usd"}
    Purchase.objects.create(
        account=account, method=Method.CHECKOUT, **figures, due_at=timezone.now()
    )


@job("billing.low_balance", waits_on_host=False)
def low_balance(world, account):
    Buyer.objects.create(account=account, due_at=timezone.now())


@pytest.fixture
def world(audited, settings):
    with ExitStack() as stack:
        stack.enter_context(Stripe()).configure(settings)
        yield stack.enter_context(World(stack))


def test_only_the_operators_own_work_has_no_tenant():
    assert {name for name, kind in KINDS.items() if kind.account is None} == OPERATORS_OWN


@pytest.mark.parametrize("name", sorted(KINDS.keys() - OPERATORS_OWN))
def test_a_flood_holds_up_no_other_tenant(name, world, monkeypatch):
    kind, (make, waits_on_host) = KINDS[name], JOBS[name]
    reseller, other = AccountFactory(role=Role.RESELLER), AccountFactory()
    for _ in range(kind.share + 2):
        make(world, AccountFactory(reseller=reseller))
    work, begun, ended = kind.work, [], []

    def watched(lease):
        account = reduce(getattr, kind.account.split("__"), lease.job)
        begun.append(account)
        if account.reseller_id and not waits_on_host:
            sql.release()
            world.released.wait()
        work(lease)
        ended.append(account)

    make(world, other)
    theirs = kind.rows().model.objects.filter(**{kind.account: other})
    kind.due()  # Some kinds make their rows when they look.
    theirs.update(**{kind.clock: timezone.now() + timedelta(days=1)})
    monkeypatch.setattr(kind, "work", watched)
    monkeypatch.setattr(key_file, "SECONDS", 40)
    world.hanging = True
    try:
        kind.turns.start()
        wait_until(lambda: len(begun) == kind.turns.shares.total, 30, "the flood to begin")
        assert 0 < len(begun) <= kind.share
        assert kind.turns.waiting == {reseller.pk}

        theirs.update(**{kind.clock: timezone.now()})
        kind.turns.start()

        wait_until(lambda: ended, 30, "the small job")
        assert set(ended) == {other}
    finally:
        world.released.set()
        # A turn's thread starts the next turn before it ends, while the counts show none.
        wait_until(lambda: all(one.name != name for one in threading.enumerate()), 120, "the flood")
    assert len(set(ended)) == kind.share + 3
