from datetime import date

from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path

from accounts import statements
from accounts.access.principals import Scope
from core import exports
from core.api import listings
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, page
from submissions.api import money


def chosen_month(request: PageRequest) -> date | None:
    return statements.parse_month(text) if (text := request.GET.get("month")) else None


@page(Scope.READ)
def transactions(request: PageRequest) -> HttpResponseBase:
    month = chosen_month(request)
    statement = statements.statement(request.account.pk, month) if month else None
    entries = money.with_jobs(statements.entries(request.account.pk, statement))
    if kind := exports.kind_in(request.GET):
        name = f"transactions-{month:%Y-%m}" if month else "transactions"
        return money.LEDGER.export(kind, entries, name)
    shown = paging.paginate(request, entries)
    context = {"statement": statement, "page": shown, "rows": shown.rows}
    return render(request, "dashboard/transactions/list.html", context)


@page(Scope.READ)
def monthly_statements(request: PageRequest) -> HttpResponseBase:
    history = statements.histories([request.account.pk])[request.account.pk][::-1]
    if kind := exports.kind_in(request.GET):
        rows = [money.AccountMonth(request.account.pk, request.account.name, m) for m in history]
        return listings.download(money.Statement, "statements", kind, [rows])
    return render(request, "dashboard/transactions/statements.html", {"history": history})


urlpatterns = [
    path("transactions", transactions, name="transactions"),
    path("transactions/statements", monthly_statements, name="statements"),
]
