from functools import partial
from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path
from django.utils import timezone

from accounts.access.principals import Scope
from core import exports
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, page, refusals_to
from dashboard.usage.forms import UsageForm
from submissions.reports.usage_report import UsageReport


@page(Scope.READ)
def usage(request: PageRequest) -> HttpResponseBase:
    today = timezone.now().date()
    defaults = {"group_by": "day", "since": today.replace(day=1), "until": today}
    form = UsageForm(request.account, defaults | request.GET.dict())
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with refusals_to(form):
            wanted = form.cleaned_data
            report = UsageReport(
                request.principal,
                wanted["group_by"].split(","),
                wanted["since"],
                wanted["until"],
                wanted["host"],
                cancelled_apart=True,
            )
            if kind := exports.kind_in(request.GET):
                return report.download(kind, spent_as="url_credits")
            context |= {
                "groups": report.group_by,
                "lines": paging.paginate_by_position(request, partial(report.page, [])),
                "totals": report.totals(),
            }
    return render(request, "dashboard/usage/report.html", context)


urlpatterns = [path("usage", usage, name="usage")]
