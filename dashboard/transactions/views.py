from collections.abc import Sequence
from datetime import date
from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path

from accounts import statements
from accounts.access.principals import Scope
from accounts.models import Charge, LedgerEntry, Purpose
from core import exports
from core.db.paging import chunks, merged
from core.money import as_decimal
from crawls.models import Crawl
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, page
from imports.models import Import
from submissions.models import Batch

ENTRY_COLUMNS = [
    "id",
    "time",
    "kind",
    "job",
    "job_id",
    "customer",
    "note",
    "amount",
    "balance",
]
FIGURES = ["opening", "added", "charged", "refunded", "released", "spent", "closing"]
KIND_LABELS = {"release": "Unused credits returned"}


def chosen_month(request: PageRequest) -> date | None:
    return statements.parse_month(text) if (text := request.GET.get("month")) else None


@page(Scope.READ)
def transactions(request: PageRequest) -> HttpResponseBase:
    month = chosen_month(request)
    statement = statements.statement(request.account.pk, month) if month else None
    entries = statements.entries(request.account.pk, statement)
    if kind := exports.kind_in(request.GET):
        lines = (
            [_in_credits(row, ["amount", "balance"]) for row in _describe(chunk)]
            for chunk in chunks(merged(entries), exports.CHUNK_ROWS)
        )
        name = f"transactions-{month:%Y-%m}" if month else "transactions"
        return exports.download(name, kind, ENTRY_COLUMNS, lines)
    shown = paging.paginate(request, entries)
    context = {"statement": statement, "page": shown, "rows": _describe(shown.rows)}
    return render(request, "dashboard/transactions/list.html", context)


@page(Scope.READ)
def monthly_statements(request: PageRequest) -> HttpResponseBase:
    history = statements.histories([request.account.pk])[request.account.pk][::-1]
    if kind := exports.kind_in(request.GET):
        rows = [
            {"month": f"{one.month:%Y-%m}"}
            | {name: as_decimal(getattr(one, name)) for name in FIGURES}
            for one in history
        ]
        return exports.download("statements", kind, ["month", *FIGURES], [rows])
    return render(request, "dashboard/transactions/statements.html", {"history": history})


def _describe(entries: Sequence[LedgerEntry]) -> list[dict[str, Any]]:
    ids = {entry.charge_id for entry in entries if entry.charge_id}
    found = Charge.objects.filter(pk__in=ids).values_list("pk", "purpose", "payer", "payer__name")
    charges = {pk: details for pk, *details in found}
    # An import's hold pays for many batches, which its own page lists.
    direct = [pk for pk, (purpose, *_) in charges.items() if purpose == Purpose.BATCH]
    jobs: dict[int | None, tuple[object, int | None]] = {
        charge_id: (route, job_id)
        for route, pairs in (
            ("batch", Batch.objects.filter(charge__in=direct).values_list("charge", "pk")),
            ("import", Import.objects.filter(hold__in=ids).values_list("hold", "pk")),
            ("crawl", Crawl.objects.filter(charge__in=ids).values_list("charge", "pk")),
        )
        for charge_id, job_id in pairs
    }
    rows = []
    for entry in entries:
        purpose, payer_id, payer = charges.get(entry.charge_id or 0, ("", None, ""))
        job, job_id = jobs.get(entry.charge_id, (purpose, None))
        rows.append(
            {
                "id": entry.pk,
                "time": entry.created_at,
                "kind": entry.kind,
                "label": KIND_LABELS.get(entry.kind, entry.kind.capitalize()),
                "job": job,
                "job_id": job_id,
                "customer": "" if payer_id == entry.account_id else payer,
                "note": entry.note,
                "amount": entry.amount,
                "balance": entry.balance_after,
            }
        )
    return rows


def _in_credits(row: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return row | {name: as_decimal(row[name]) for name in names}


urlpatterns = [
    path("transactions", transactions, name="transactions"),
    path("transactions/statements", monthly_statements, name="statements"),
]
