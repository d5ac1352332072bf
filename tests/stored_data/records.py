"""A little of everything that the product stores, finished and under way, made by the product."""

import base64
from contextlib import ExitStack, nullcontext
from datetime import timedelta
from unittest import mock

import time_machine
from allauth.account.models import EmailAddress
from django.contrib.admin.models import CHANGE, LogEntry
from django.test import Client
from django.utils import timezone

from accounts import alerts, brands, statements
from accounts.access import blocked_hosts, invitations, named_keys
from accounts.models import Account, AgencyHost, Role
from billing import low_balance, trials
from billing.models import CatchUp, Pack
from billing.payments import elsewhere
from core.db import schema
from core.encryption import check_secret
from core.jobs import heartbeat, tasks
from core.jobs.runner import KINDS
from core.options import set_option
from crawlme.ops import scheduled_audit
from crawlme.ops.monitoring import metrics
from fetching import loop
from fetching.rendering.lessons import Lessons
from leaving import closing
from providers import follow_ups
from providers.connections import credentials, sites
from providers.connections.lending import loans
from providers.connections.setup import add_provider
from providers.index_checks import reports
from providers.models import Provider
from submissions.models import ProviderCost
from submissions.purge import purge
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.worker import deliver_due
from submissions.queue.restores import pause, release
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.pages import signed_in
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.google import GoogleApis
from tests.support.providers.indexnow import IndexNowEngine
from tests.support.providers.paid import SpeedyIndexService
from tests.support.second_factors import with_app
from tests.support.sitemaps.site import Site
from tests.support.stand_in import Answer
from tests.support.webhooks import Receiver, send_webhooks
from watches.rounds import WATCHING
from watches.telling import bulletins
from watches.telling import reports as monthly

PASSWORD = "stored-data-password"
LISTS = ["ledger", "batches", "imports", "watches", "webhooks", "credentials", "sites"]
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def create_every_kind(lasting=None):
    """Return what a later release must still say about it. Stand-ins last as long as `lasting`."""
    schema.migrate()
    check_secret()
    set_option("rate_limit_per_minute", 10_000)
    set_option("url_price", "1.25")
    set_option("refund_unindexed", True)
    with nullcontext(lasting) if lasting else ExitStack() as stack:
        site, receiver = stack.enter_context(Site()), stack.enter_context(Receiver())
        api = _people()
        paid = _providers(stack, api.account, site)
        receiver.subscribe(api)
        _purchases(api.account.reseller, paid)
        _borrowed_and_refused(stack, api, site)
        replays = _finished_orders(api, site)
        paths = _discovery(api, site)
        send_webhooks()
        waiting = _work_under_way(api, site, paid)
    release.release(pause.begin(timezone.now()), None)
    with mock.patch.object(statements, "SUMMARY_STEP", 1):
        statements.histories([api.account.pk])
        statements.customers_spending(api.account.reseller_id, timezone.now().date())
    blocked_hosts.block(["spam.example.net"], "Phishing")
    alerts.alert("example", "Something needs an admin")
    heartbeat.record(heartbeat.BEAT)
    scheduled_audit.AUDITING.run_due()
    metrics.flush()
    paths += ["/api/v2/balance", "/api/v2/submissions?per_page=100&include=details"]
    paths += [f"/api/v2/{name}" for name in LISTS]
    paths += [f"/api/v2/batches/{replay['batch_id']}" for replay in replays]
    return {
        "api_key": api.key,
        "admin_password": PASSWORD,
        "provider_key": paid.api_key,
        "waiting_batch_id": waiting,
        "replays": replays,
        "answers": _lasting_answers(api, paths),
    }


def _lasting_answers(api, paths):
    """Without the fields that depend on the clock, such as when a quota is reset."""
    today = {path: _answer(api.get(path)) for path in paths}
    with time_machine.travel(timezone.now() + timedelta(days=5000)):
        return _shared(today, {path: _answer(api.get(path)) for path in paths})


def _shared(one, other):
    if isinstance(one, list):
        return [_shared(*pair) for pair in zip(one, other, strict=True)]
    if isinstance(one, dict):
        return {
            name: _shared(value, other[name])
            for name, value in one.items()
            if isinstance(value, dict | list) or value == other[name]
            if name != "wait_reason"  # A restore holds deliveries, and then says so here.
        }
    return one


def _answer(response):
    assert response.status_code < 400, response.content
    return response.json()


def _ok(response):
    answer = _answer(response)
    return answer.get("data", answer)


def _run_tasks(*queues):
    for task in tasks.REGISTRY.values():
        if task.queue in queues and "webhook" not in task.name:
            KINDS[task.name].run_due() if task.name in KINDS else task.run()


def _people():
    admin = AccountFactory(name="admin", role=Role.ADMIN, password=PASSWORD, credits=0)
    agency = AccountFactory(name="agency", role=Role.RESELLER)
    customer = AccountFactory(name="Café Müller", reseller=agency, credits=500)
    brands.set_brand(agency, "Agency", PIXEL)
    AgencyHost.objects.create(reseller=agency, name="app.agency.test")
    invitations.invite(customer, agency)
    grant = {"data": {"amount": 50.5}, "headers": {"Idempotency-Key": "top-up"}}
    _ok(Api(agency).post(f"customers/{customer.pk}/allowance", **grant))
    Client().post("/sign-in", {"username": "nobody", "password": PASSWORD})
    owner = signed_in(admin).user
    EmailAddress.objects.create(user=owner, email="admin@example.com", verified=True)
    with_app(owner)
    LogEntry.objects.log_actions(owner.pk, Account.objects.filter(pk=agency.pk), CHANGE)
    return Api(customer)


def _providers(stack, customer, site):
    site[f"/{customer.indexnow_key}.txt"] = customer.indexnow_key
    paid, engine = stack.enter_context(SpeedyIndexService()), stack.enter_context(IndexNowEngine())
    provider = add_provider(paid.kind, paid.config, daily_quota=1000, calls_per_minute=1000)
    provider.accounts.add(customer.reseller)
    add_provider(engine.kind, engine.config, also_notify=True)
    google = stack.enter_context(GoogleApis(site.at("/")))
    add_provider(google.kind, {"endpoint": google.url})
    credentials.connect(customer, google.kind, google.config["service_account"])
    sites.check(sites.add(customer.pk, site.origin()))
    paid.indexed.add(site.at("/a"))
    paid.dropped.add(site.at("/dropped"))
    return paid


def _purchases(agency, paid):
    """The agency buys credits and spends with a named key. The operator notes its own costs."""
    Pack.objects.create(name="Small", credits=100_00, price=9_00, currency="usd")
    CatchUp.objects.create(read_until=timezone.now())  # A checkout would take Stripe.
    elsewhere.add_credits(agency.pk, 100_00, "invoice-1", None, price="9")
    set_option("trial_credits", 5)
    trials.grant(agency, "owner@agency.example.com")
    closing.close(AccountFactory(name="left"), None)
    low_balance.set_mail(agency, False, agency)
    _, secret = named_keys.create(agency, agency, name="Deploys")
    order = {"urls": ["https://agency.example.com/"], "start_at": timezone.now() + timedelta(300)}
    as_key = Client(headers={"Authorization": f"Bearer {secret}"})
    _ok(as_key.post("/api/v2/submissions", order, "application/json"))
    provider, month = Provider.objects.get(kind=paid.kind), timezone.now().date().replace(day=1)
    ProviderCost.objects.create(provider=provider, since=month, per_url="0.005")


def _borrowed_and_refused(stack, api, site):
    """The agency lends its Bing key for a site, which Bing then refuses."""
    customer, host = api.account, "lent.example.com"
    bing = stack.enter_context(BingWebmaster(site.at("/", host)))
    add_provider(bing.kind, {"endpoint": bing.url})
    credential = credentials.connect(customer.reseller, bing.kind, bing.api_key)
    loans.lend(credential, [loans.Wish(site.origin(host), customer.pk)], customer.reseller)
    bing.sites.clear()
    order = _ok(api.submit([site.at("/a", host)], engines=["bing"]))
    deliver_due()
    _ok(api.post(f"batches/{order['batch_id']}/cancel"))


def _finished_orders(api, site):
    """The first is purged, and the second has a failure that was sent again."""
    replays = []
    for key, paths in {"purged": ["/old"], "kept": ["/a", "/bücher?q=1", "/dropped"]}.items():
        urls = [site.at(path) for path in paths]
        order = _ok(api.submit(urls, key))
        ids = {name: order[name] for name in ("batch_id", "submission_ids")}
        replays.append({"key": key, "urls": urls, **ids})
        drain()
        if key == "purged":
            with time_machine.travel(timezone.now() + timedelta(days=15)):
                purge()
    _ok(api.post(f"batches/{order['batch_id']}/resubmit", {}))
    drain()
    follow_ups.ARRANGING.run_due()
    with time_machine.travel(timezone.now() + timedelta(days=10)):
        reports.FETCHING.run_due()
    return replays


def _discovery(api, site):
    html = {"Content-Type": "text/html"}
    site["/"] = Answer(200, '<title>Home</title><a href="/found">Found</a>', html)
    site["/found"] = site["/listed"] = Answer(200, "<title>Grüße</title>", html)
    site.lists("/sitemap.xml", ("/listed", "2026-01-02"))
    crawl = _ok(api.post("/v1/crawls", {"url": site.at("/"), "output_format": "html"}))
    _ok(api.post("watches", {"url": site.at("/sitemap.xml"), "submit_existing": True}))
    _ok(api.post("/v1/scrape", {"url": site.at("/found")}, headers={"Idempotency-Key": "found"}))
    upload = _ok(api.post("imports?filename=a.csv", f"url\n{site.at('/imported')}", "text/csv"))
    _run_tasks(tasks.Queue.CRAWLS, tasks.Queue.JOBS)
    _ok(api.post(f"/v1/crawls/{crawl['crawl_id']}/submit", {}))
    _ok(api.post(f"imports/{upload['id']}/confirm", {}))
    _ok(api.submit([site.at("/missing")], check_pages=True))
    _run_tasks(tasks.Queue.JOBS)
    drain()
    follow_ups.ARRANGING.run_due()
    _monitoring(api, site)
    lessons = Lessons(api.account.pk)  # Learning one takes a browser.
    lessons.note("shop.example.com few_links", 1, 3600)
    loop.run(lessons.save())
    return [f"/v1/crawls/{crawl['crawl_id']}"]


def _monitoring(api, site):
    """A site with a broken sitemap, whose links are counted as far as one fetch allows."""
    host, key = "monitored.example.com", api.account.indexnow_key
    site[f"/{key}.txt"] = key
    path = f"sites/{_ok(api.post('sites', {'url': site.origin(host), 'monitor': True}))['id']}"
    settings = {"fetch_budget": 1, "sitemap_url": "/missing.xml"}
    _ok(api.patch(f"{path}/monitoring", settings, "application/json"))
    WATCHING.run_due()
    bulletins.upkeep()
    monthly.ask_for(api.account.sites.get(host=host), monthly.months()[0])
    monthly.REPORTING.run_due()


def _work_under_way(api, site, paid):
    """Return the id of a batch whose two URLs wait."""
    _ok(api.submit([site.at("/at-the-provider")]))
    deliver_due()
    follow_ups.ARRANGING.run_due()
    _ok(api.submit([site.at("/just-taken")]))
    deliver_due()
    paid.answer_next(Answer(429, headers={"Retry-After": 3600}))
    _ok(api.submit([site.at("/leased")]))
    assert claim()
    _ok(api.submit([site.at("/turned-away")]))
    deliver_due()
    cancelled = _ok(api.submit([site.at("/cancelled")]))
    _ok(api.post(f"batches/{cancelled['batch_id']}/cancel"))
    waiting = _ok(api.submit([site.at("/today"), site.at("/tomorrow")], spread_days=2))
    _ok(api.submit([site.at("/to-check")], check_pages=True))
    _ok(api.post("imports?filename=b.txt", site.at("/unread"), "text/plain"))
    _ok(api.post("/v1/crawls", {"url": site.at("/")}))
    backlink = site.at("/post", "blog.example.org")
    _ok(api.post("backlinks", {"urls": [backlink], "target": site.at("/a")}))
    _ok(api.post("index-checks", {"urls": [backlink], "max_cost": 1}))
    return waiting["batch_id"]
