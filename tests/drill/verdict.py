"""Compares the database with what the customers were told and what the stand-ins saw."""

import json
import time
from collections import Counter

import psutil
import requests
from celery import Celery
from django.utils import timezone

from accounts.models import Account
from billing.models import CatchUp, Purchase
from core import audit
from core.jobs.broker import broker_settings
from core.jobs.tasks import Queue
from crawls.models import Crawl
from imports.models import Import
from providers import engines
from providers.models import Cooldown
from submissions.models import UNFINISHED, Batch, Delivery, Lane, Status, Submission
from tests.drill.world import CREDITS, KEYLESS_HOST, PACK_CREDITS, PAGES
from tests.support.providers.indexnow import SHARED
from webhooks.models import Message

STALL_SECONDS = 90
ROLL_CALL = "drill.roll-call"


def come_to_rest():
    """Wait until all has ended, or until nothing has for a long while."""
    left, deadline, calm_at = None, 0, timezone.now()
    while still := _unfinished(calm_at):
        if still != left:
            left, deadline = still, time.monotonic() + STALL_SECONDS
            # A webhook's retries are minutes to hours apart. Only that wait is skipped.
            Message.objects.filter(due_at__gt=timezone.now()).update(due_at=timezone.now())
        if time.monotonic() > deadline:
            yield f"Never ended: {still}"
            yield from _waits()
            return
        time.sleep(0.5)


def _waits():
    """What the queue is waiting for, since the stores are gone once the drill has ended."""
    yield f"It is now {timezone.now()}"
    for model in (Cooldown, Lane, Delivery):
        rows = model.objects.exclude(due_at=None) if model is Delivery else model.objects.all()
        yield from (f"{model.__name__} {row}" for row in rows.values()[:4])


def _unfinished(calm_at):
    counts = {
        "URLs": Submission.objects.filter(status__in=UNFINISHED).count(),
        "imports": Import.objects.filter(ended_at=None).count(),
        "crawls": Crawl.objects.exclude(due_at=None).count(),
        "lost events": CatchUp.objects.filter(read_until__lt=calm_at).count(),
        "purchases": Purchase.objects.exclude(due_at=None).count(),
        "webhooks": Message.objects.exclude(due_at=None).count(),
    }
    return {name: count for name, count in counts.items() if count}


def losses(world, receipts):
    yield from _processes(world)
    yield from _deaf_workers(world)
    yield from audit.breaches()
    yield from _orders(receipts)
    yield from _deliveries(world, receipts)
    yield from _promises(world, receipts)
    yield from _crawls(receipts)
    yield from _purchases(world, receipts)
    yield from _balances(world, receipts)
    yield from _webhooks(world, receipts)


def _processes(world):
    for service in world.services:
        if service.process.poll() is not None:
            yield f"`{' '.join(service.process.args[2:])}` exited"
    if not (ready := requests.get(f"{world.web.url}/readyz", timeout=30)).ok:
        yield f"Not ready: {ready.text}"


def _deaf_workers(world):
    """One would not be missed beside its twin. A worker logs a task that it does not know."""
    deadline = time.monotonic() + STALL_SECONDS
    with Celery(set_as_current=False, fixups=[]) as app:
        app.conf.update(broker_settings())
        while silent := set().union(*map(_not_yet_heard, world.workers)):
            if time.monotonic() > deadline:
                yield f"These workers take no messages: {silent}"
                return
            for queue in Queue:
                app.send_task(ROLL_CALL, queue=queue.value, ignore_result=True)
            time.sleep(0.2)


def _not_yet_heard(service):
    whole_lines = service.output.split("\n")[:-1]
    heard = {json.loads(line)["pid"] for line in whole_lines if ROLL_CALL in line}
    return {child.pid for child in psutil.Process(service.process.pid).children()} - heard


def _orders(receipts):
    stored = Counter(Submission.objects.values_list("url", flat=True))
    for url in stored.keys() | receipts.urls.keys():
        if stored[url] != (url in receipts.urls):
            yield f"{url} was charged {stored[url]} times"
    for batch_id, urls in receipts.batches.items():
        rows = Batch.objects.get(pk=batch_id).rows.order_by("id")
        if list(rows.values_list("url", flat=True)) != urls:
            yield f"Batch {batch_id} does not hold its order"


def _should_fail(world, url, account_id):
    return account_id == world.direct.pk and KEYLESS_HOST in url


def _deliveries(world, receipts):
    billed = world.paid.billed
    yield from (f"{url} was billed {count} times" for url, count in billed.items() if count > 1)
    for url, status, reason in Submission.objects.values_list("url", "status", "reason"):
        fails = _should_fail(world, url, receipts.urls.get(url))
        if status != (Status.FAILED if fails else Status.SUCCESS):
            yield f"{url} is {Status(status).name}. {reason}"
    yield from world.paid.breaches + world.engine.breaches


def _promises(world, receipts):
    """Who was told is judged by what the stand-ins received."""
    reached = [(set(world.engine.taken), SHARED), (set(world.paid.taken), {"google"})]
    for row in Submission.objects.filter(status=Status.SUCCESS).iterator():
        bought = SHARED if receipts.urls.get(row.url) == world.direct.pk else {"google"}
        told = {engine for taken, names in reached if row.url in taken for engine in names}
        if untold := bought - told:
            yield f"{row.url} succeeded, but these engines were not told: {sorted(untold)}"
        if not bought == set(engines.names(row.promised)) <= set(engines.names(row.told)) <= told:
            yield f"{row.url} shows other engines than were bought and told"


def _crawls(receipts):
    if sorted(Crawl.objects.values_list("public_id", flat=True)) != sorted(receipts.crawls):
        yield "The crawls are not those that were ordered"
    for crawl in Crawl.objects.all():
        result = (crawl.status, crawl.pages_billed, crawl.items_found)
        if result != ("completed", PAGES, PAGES - 1):
            yield f"{crawl} ended with this status, pages billed and URLs found: {result}"


def _purchases(world, receipts):
    yield from world.stripe.breaches
    for purchase in Purchase.objects.all():
        kept = purchase.credits - purchase.taken_back if purchase.paid_at else 0
        if kept != (expected := PACK_CREDITS * receipts.purchases.get(purchase.pk, 0)):
            yield f"{purchase} has added {kept} hundredths, and should have added {expected}"


def _balances(world, receipts):
    spent = Counter(
        account_id
        for url, account_id in receipts.urls.items()
        if not _should_fail(world, url, account_id)
    )
    spent[world.direct.pk] += PAGES * len(receipts.crawls)
    spent[world.direct.pk] -= int(sum(receipts.purchases.values()) * PACK_CREDITS) // 100
    spent[world.agency.pk] = sum(spent[customer.pk] for customer in world.customers)
    for account in Account.objects.filter(pk__in=spent):
        if account.balance != (expected := CREDITS - spent[account.pk] * 100):
            yield f"{account} holds {account.balance} hundredths, and should hold {expected}"


def _webhooks(world, receipts):
    messages = {call.headers["webhook-id"]: call.json for call in world.receiver.calls}.values()
    told = Counter((m["type"], m["data"].get("crawl_id") or m["data"].get("id")) for m in messages)
    for kind, names in {
        "batch.ended": receipts.batches,
        "import.ended": receipts.imports,
        "crawl.ended": receipts.crawls,
    }.items():
        for name in names:
            if told[kind, name] != 1:
                yield f"{told[kind, name]} {kind} events arrived for {name}"
