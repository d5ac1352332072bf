"""For `bench_pages`: fills one account, then times one page for each line on standard input."""
# ruff: noqa: E402 - Django is set up before its models are imported.

import itertools
import json
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import django
import time_machine

django.setup()

from django.conf import settings
from django.contrib import admin
from django.db import connection, transaction
from django.urls import reverse
from django.utils import timezone

from accounts.access.keys import issue_key
from accounts.models import Account
from core import options
from core.db import schema, sql
from providers.connections.setup import add_provider
from submissions import ending, intake
from submissions.margin import earnings
from submissions.models import Status
from submissions.ordering.orders import Order
from submissions.queue import parcels
from tests.dashboard import walk
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in

DAYS = 10
HOSTS = 5
REPEATS = 5
TENANTS = 100


def fill(account: Account, rows: int) -> int:
    """Over DAYS, through intake. One host fails; others are new. Return the largest batch's id."""
    # The small account has over a page of batches too, and of each filter's matches.
    sizes = [400, *[10] * 60] + [1000] * (rows // 1000 - 1)
    start = timezone.now() - timedelta(DAYS)
    for number, size in enumerate(sizes):
        hosts = ["site0", *(f"blog{number}-{n}" for n in range(1, HOSTS))]
        urls = [
            f"https://{hosts[n % HOSTS]}.example.com/products/{number}/item-{n}"
            for n in range(size)
        ]
        if number == 0:
            urls[0] = "https://rare.example.com/"
        with time_machine.travel(start + timedelta(DAYS * number / len(sizes))):
            batch = intake.submit(account.pk, Order(urls)).batch
            with transaction.atomic():
                ending.apply(list(map(_outcome, ending.take_waiting(account.pk, [batch.id]))))
                earnings.note(account.pk, 1, size, size * 100)
    return int(account.batches.order_by("total", "pk").values_list("pk", flat=True).last() or 0)


def earn(rows: int) -> None:
    """For the margin page: a year of as many rows again, among tenants and two providers."""
    tenants = [AccountFactory(credits=0) for _ in range(TENANTS)]
    each = max(1, rows // (12 * TENANTS * 2))
    for month in range(12):
        with time_machine.travel(timezone.now() - timedelta(30.5 * month)), transaction.atomic():
            for tenant, provider_id in itertools.product(tenants, (1, 2)):
                earnings.note(tenant.pk, provider_id, each, each * 100)


def _outcome(parcel: parcels.Packed) -> ending.Change:
    if "site0" in parcel.origin:
        return ending.Change(parcel, Status.FAILED, "The site's key file is missing.")
    return ending.Change(parcel, Status.SUCCESS)


def pages(people: dict[str, Account], batch_id: int) -> Iterator[tuple[str, str, str]]:
    """A label, who asks, and the address. The route walk's declarations name the pages."""
    # Some areas share one, which cannot run twice for an account.
    ways = dict.fromkeys(area.furnish for area in walk.areas())
    furnished = {furnish: furnish(people["customer"]) for furnish in ways}
    for route in walk.declared_routes():
        if route.post is None and not route.query:
            path = route.path(furnished[route.area.furnish] | {"batch_id": batch_id})
            yield route.name, route.audience.members[-1], path
    day = (timezone.now() - timedelta(1)).date()
    period = f"since={day - timedelta(DAYS)}&until={day}"
    for query in (
        "status=FAILED",
        "host=site0.example.com",
        "host=rare.example.com",
        period,
        "before=500",
        "text=item-7",
        "text=nowhere",
    ):
        yield f"submissions?{query}", "customer", f"/submissions?{query}"
    for query in ("status=PARTIAL", "status=FAILED", period, "name=nowhere"):
        for who in ("customer", "reseller"):
            yield f"batches?{query}, as the {who}", who, f"/batches?{query}"
    for name in ("overview", "batches", "submissions", "transactions", "usage"):
        yield f"{name}, as the reseller", "reseller", reverse(name)
    yield "admin", "admin", reverse("admin:index")
    for model in admin.site._registry:
        name = f"{model._meta.app_label}_{model._meta.model_name}"
        yield f"admin: {name}", "admin", reverse(f"admin:{name}_changelist")
    for query in (
        "earning/?format=csv",
        "submission/?status__exact=3",
        "submission/?status__exact=4",
        f"submission/?q={people['customer']}",
        f"submission/?q=batch:{batch_id}",
        "submission/?q=https://rare.example.com/",
        "submission/?q=nowhere",
        "batch/?status__exact=FAILED",
        f"batch/?q={people['customer']}",
    ):
        yield f"admin: {query}", "admin", f"/admin/submissions/{query}"


def measure(client: Any, path: str) -> tuple[float, int]:
    statements: list[str] = []

    def count(execute: Any, statement: str, *rest: Any) -> Any:
        statements.append(statement)
        return execute(statement, *rest)

    samples = []
    for _ in range(REPEATS):
        statements.clear()
        with connection.execute_wrapper(count):
            started = time.perf_counter()
            answer = client.get(path)
            answer.getvalue()
            elapsed = (time.perf_counter() - started) * 1000
        assert answer.status_code in (200, 302), f"{path} answered {answer.status_code}"
        assert "/sign-in?next=" not in answer.get("Location", ""), f"{path}: signed out"
        # Options are read once a second, whichever page happens to be asked for then.
        samples.append((elapsed, sum("core_option" not in text for text in statements)))
    return min(ms for ms, _ in samples), samples[-1][1]


def main(rows: int) -> None:
    settings.ALLOWED_HOSTS.append("testserver")
    settings.MAIL_ENABLED = True
    schema.migrate()
    options.set_option("duplicate_window_seconds", 0)  # Several areas furnish the same URL.
    add_provider("indexnow", {"endpoint": "http://engine.test"})  # No worker runs to call it.
    reseller = AccountFactory(role="reseller", credits=10**8)
    customer = AccountFactory(reseller=reseller, credits=10**8)
    people = {"admin": AccountFactory(role="admin"), "reseller": reseller, "customer": customer}
    earn(rows)
    wanted = list(pages(people, fill(customer, rows)))
    if sql.POSTGRES:
        connection.cursor().execute("VACUUM ANALYZE")  # As autovacuum would have, over DAYS.
    cookies = {name: morsel.value for name, morsel in signed_in(customer).cookies.items()}
    print(
        json.dumps({"pages": len(wanted), "key": issue_key(customer), "cookies": cookies}),
        flush=True,
    )
    for (label, who, path), _ in zip(wanted, sys.stdin, strict=False):
        # A session for each page, since a link that was mailed to someone else ends it.
        print(json.dumps([label, *measure(signed_in(people[who]), path)]), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
