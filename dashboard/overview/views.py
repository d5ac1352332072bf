from datetime import timedelta
from typing import Any

from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone

from accounts.access.principals import Principal, Scope
from accounts.models import Account, ApiKey, Role
from dashboard.batches.forms import batches_of
from dashboard.batches.views import with_owners
from dashboard.shared.access import PageRequest, page
from dashboard.shared.charts import Series
from dashboard.sites.clients import sites_seen_by
from providers.connections.lending import loans
from providers.routing import eligible_providers
from sites import diagnosis
from submissions import counters
from submissions.models import UNFINISHED
from submissions.ordering import pricing
from submissions.reports import usage

DAYS = 30
SITES = 5


@page(Scope.READ)
def overview(request: PageRequest) -> HttpResponse:
    account = request.account
    recent = with_owners(request, batches_of(request.principal)(None, None, 6))
    context = {
        "batches": recent,
        "coverage": _coverage(request.principal),
        "no_provider": not (account.sandbox or eligible_providers.available(account.pk)),
        "overlaps": account.role == Role.RESELLER and loans.count_overlaps(account.pk),
        "price": pricing.span(account.pk),
        **(_activity(account) if recent else _first_steps(account)),
    }
    return render(request, "dashboard/overview.html", context)


def _coverage(principal: Principal) -> dict[str, Any] | None:
    """Of all the sites together, and of those that lack the most indexable pages."""
    sites = sites_seen_by(principal)
    counts, gained, lost = diagnosis.together(sites)
    if not counts.total:
        return None
    missing = diagnosis.with_host(sites, "missing", "indexable_not_indexed")
    worst = missing.order_by(F("missing").desc(nulls_last=True), "host")[:SITES]
    return {"counts": counts, "gained": gained, "lost": lost, "rows": diagnosis.summaries(worst)}


def _activity(account: Account) -> dict[str, Any]:
    today = timezone.now().date()
    days = [today - timedelta(back) for back in reversed(range(DAYS))]
    by_day = usage.totals(usage.daily(account.pk, days[0]), "day")
    sent, good, bad, spent, _ = (
        [by_day.get(day, {}).get(name, 0) for day in days] for name in usage.FIGURES
    )
    waiting = [total - done - lost for total, done, lost in zip(sent, good, bad, strict=True)]
    status_counts = counters.status_counts(account.pk).values()
    finished = sum(good) + sum(bad)
    return {
        "in_progress": sum(counts[status] for counts in status_counts for status in UNFINISHED),
        "successful": sum(good),
        "share": f"{sum(good) * 1000 // finished / 10:g}% of finished URLs" if finished else "",
        "spent": sum(spent),
        "labels": [f"{day.day} {day:%b}" for day in days],
        "series": [
            Series("Successful", "good", good),
            Series("Failed or cancelled", "bad", bad),
            Series("In progress", "busy", waiting),
        ],
    }


def _first_steps(account: Account) -> dict[str, Any]:
    sandboxes = Account.objects.filter(sandbox=True, is_active=True, role=Role.CUSTOMER)
    return {
        "sandbox": sandboxes.order_by("pk").first() if account.is_staff else None,
        "has_customers": account.customers.exists(),
        "has_key": ApiKey.objects.filter(account=account).exists(),
    }


urlpatterns = [path("overview", overview, name="overview")]
