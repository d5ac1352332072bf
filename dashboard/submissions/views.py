from collections.abc import Sequence
from functools import partial
from operator import attrgetter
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
from submissions.api.rendering import index_statuses
from submissions.models import UNFINISHED, Status
from submissions.queue import waits
from submissions.reports import export, search
from submissions.reports.listing import Row


def describe(request: PageRequest, rows: Sequence[Row]) -> list[dict[str, Any]]:
    waiting = waits.of_batches({row.batch_id for row in rows if row.status in UNFINISHED})
    names = {}
    if request.account.role == Role.RESELLER:
        owners = Account.objects.filter(pk__in={row.account_id for row in rows})
        names = dict(owners.values_list("pk", "name"))
    return [
        row._asdict()
        | {
            "status": Status(row.status).name,
            "wait": waiting.get(row.id),
            "owner": names.get(row.account_id) if row.pool_id else None,
            "index": index,
        }
        for row, index in zip(rows, index_statuses(rows), strict=True)
    ]


@page(Scope.READ)
def submissions(request: PageRequest) -> HttpResponseBase:
    form = RowFilter(request)
    if kind := exports.kind_in(request.GET):
        return export.download(form.search(), kind)
    context: dict[str, Any] = {"form": form, "retention": options.current().retention_days}
    if form.is_valid():
        shown = paging.paginate_with(request, partial(search.find, form.search()), attrgetter("id"))
        context |= {"page": shown, "rows": describe(request, shown.rows)}
    return render(request, "dashboard/submissions/list.html", context)


urlpatterns = [path("submissions", submissions, name="submissions")]
