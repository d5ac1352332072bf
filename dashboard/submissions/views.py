from collections.abc import Sequence
from functools import partial
from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path

from accounts.access.principals import Scope
from accounts.models import Account, Role
from core import exports, options
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, page
from dashboard.submissions.forms import RowFilter
from submissions.models import Status
from submissions.reports import search
from submissions.reports.listing import Row
from submissions.reports.rows import detailed, download


def describe(request: PageRequest, rows: Sequence[Row]) -> list[dict[str, Any]]:
    names = {}
    if request.account.role == Role.RESELLER:
        owners = Account.objects.filter(pk__in={row.account_id for row in rows})
        names = dict(owners.values_list("pk", "name"))
    return [
        row._asdict()
        | {"status": Status(row.status).name, "owner": row.pool_id and names.get(row.account_id)}
        for row in detailed(rows)
    ]


@page(Scope.READ)
def submissions(request: PageRequest) -> HttpResponseBase:
    form = RowFilter(request)
    if kind := exports.kind_in(request.GET):
        return download(form.search(), kind)
    context: dict[str, Any] = {"form": form, "retention": options.current().retention_days}
    if form.is_valid():
        shown = paging.paginate(request, partial(search.find, form.search()))
        context |= {"page": shown, "rows": describe(request, shown.rows)}
    return render(request, "dashboard/submissions/list.html", context)


urlpatterns = [path("submissions", submissions, name="submissions")]
