import base64
from datetime import date
from typing import Any

import orjson
from django.http import HttpResponseBase
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from core import exports
from core.api import inputs
from core.api.operations import PAGING, Section
from core.api.params import BadCursor
from core.api.shapes import Credits, Id, Shape, given, shown
from core.errors import Refusal
from submissions.api.filters import HostFilter, ReportView
from submissions.reports.usage_report import GROUPS, UsageReport, in_credits

operation = Section("Reports")


def _groups(text: str) -> list[str]:
    words = text.lower().replace("customer", "account").replace(",", " ").split()
    if not words or set(words) - GROUPS.keys():
        raise Refusal(f"group_by: Give any of {', '.join(GROUPS)}.", field="group_by")
    return list(dict.fromkeys(words))


class UsageFilter(HostFilter):
    group_by: str = given(
        "Any of `day`, `account` and `host`, with commas between.",
        default="day",
        max=100,
        parse=_groups,
    )


class UsageFigures(Shape):
    submitted: int
    successful: int
    failed: int = shown("Cancelled URLs count here too.")
    pending: int
    spent: Credits = shown("Credits, net of refunds.")
    cancelled: int = shown("A part of `failed`.")


class UsageLine(UsageFigures):
    """It has the labels of its groups. A cursor gives those of the last line back."""

    day: date = given("When the URLs were submitted.", sparse=True)
    account_id: Id = given(sparse=True)
    account_name: str = shown(sparse=True)
    host: str = given(sparse=True, max=2048)


class Usage(Shape):
    usage: list[UsageLine] = shown(spell=lambda lines: list(map(in_credits, lines)))
    totals: UsageFigures = shown("Of all pages.", spell=in_credits)
    next_cursor: str | None


class UsageView(ReportView):
    @needs(Scope.READ)
    @operation("get_usage", Usage, 404, filters=UsageFilter, parameters=PAGING)
    def get(self, request: Request) -> HttpResponseBase:
        """Add up submitted URLs by day, account and host.

        Usage is kept when submissions are purged. A reseller's includes its customers'.
        """
        wanted = self.wanted()
        report = UsageReport(self.principal, **wanted)
        if kind := exports.kind_in(request.query_params):
            return report.download(kind)
        limit = self.limit()
        lines = report.page(_read_cursor(request, report), limit + 1)
        cursor = _cursor(lines[limit - 1], report) if len(lines) > limit else None
        return self.answer(usage=lines[:limit], totals=report.totals(), next_cursor=cursor)


def _cursor(line: dict[str, Any], report: UsageReport) -> str:
    values = orjson.dumps({key: line[key] for key in report.keys})
    return base64.urlsafe_b64encode(values).decode().rstrip("=")


def _read_cursor(request: Request, report: UsageReport) -> list[Any]:
    if not (text := request.query_params.get("cursor")):
        return []
    try:
        sent = orjson.loads(base64.urlsafe_b64decode(f"{text}=="))
        line = inputs.read(UsageLine, sent) if isinstance(sent, dict) else {}
    except (ValueError, Refusal):
        raise BadCursor from None
    if set(line) != set(report.keys):
        raise BadCursor
    return [line[key] for key in report.keys]
