from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import path
from django.utils import timezone

from accounts.models import Account, Role
from core import exports
from dashboard.access import PageRequest, page, refusals_to
from submissions.search import parse_host
from submissions.usage_report import UsageReport

SHOWN_LINES = 500
GROUPINGS = {"day": "Day", "host": "Host"}
RESELLER_GROUPINGS = {"account": "Customer", "account,host": "Customer and host"}


def _day(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


class UsageForm(forms.Form):
    group_by = forms.ChoiceField()
    since = _day("From")
    until = _day("To")
    host = forms.CharField(required=False, max_length=2048)

    def __init__(self, account: Account, data: dict[str, Any]) -> None:
        super().__init__(data)
        more = RESELLER_GROUPINGS if account.role == Role.RESELLER else {}
        self.fields["group_by"] = forms.ChoiceField(label="Group by", choices=GROUPINGS | more)


@page
def usage(request: PageRequest) -> HttpResponseBase:
    today = timezone.now().date()
    defaults = {"group_by": "day", "since": today.replace(day=1), "until": today}
    form = UsageForm(request.account, defaults | request.GET.dict())
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with refusals_to(form):
            wanted = form.cleaned_data
            report = UsageReport.of(
                request.account.pk,
                wanted["group_by"].split(","),
                wanted["since"],
                wanted["until"],
                wanted["host"] and parse_host(wanted["host"]),
            )
            report = replace(report, cancelled_apart=True)
            if kind := exports.kind_in(request.GET):
                return report.download(kind)
            lines = report.page([], SHOWN_LINES + 1)
            context |= {
                "groups": report.group_by,
                "lines": lines[:SHOWN_LINES],
                "cut": len(lines) > SHOWN_LINES,
                "totals": report.totals(),
            }
    return render(request, "dashboard/usage/report.html", context)


urlpatterns = [path("usage", usage, name="usage")]
