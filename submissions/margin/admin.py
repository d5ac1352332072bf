from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from accounts.statements import parse_month
from billing.models import Pack
from core import exports, periods
from core.admin_tools import ReadOnly
from core.errors import Refusal
from core.money import as_decimal
from submissions.margin.report import Line, Margin
from submissions.models import Earning, ProviderCost

CUSTOMERS_SHOWN = 50
COLUMNS = ["account_id", "account", "urls", "credits", "revenue", "cost", "margin"]


@admin.register(ProviderCost)
class ProviderCostAdmin(admin.ModelAdmin[ProviderCost]):
    list_display = ["provider", "since", "per_url"]
    list_select_related = ["provider"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"since": periods.start("month").date()} | super().get_changeform_initial_data(
            request
        )


@admin.register(Earning)
class MarginAdmin(ReadOnly, admin.ModelAdmin[Earning]):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        month = periods.start("month").date()
        try:
            month = parse_month(request.GET.get("month") or f"{month:%Y-%m}")
        except Refusal as refusal:
            messages.warning(request, refusal.message)
        margin = Margin(month)
        if request.GET.get("format") == "csv":
            rows = [list(map(_exported, margin.by_customer()))]
            download: Any = exports.download(f"margin-{month:%Y-%m}", "csv", COLUMNS, rows)
            return download  # type: ignore[no-any-return]
        context = {
            "title": "Margin",
            "opts": self.opts,
            "margin": margin,
            "tables": [
                ("Month", margin.by_month()),
                ("Provider", margin.by_provider()),
                ("Customer", margin.by_customer(CUSTOMERS_SHOWN)),
            ],
            "customers_shown": CUSTOMERS_SHOWN,
            "sells_otherwise": Pack.objects.exclude(currency=margin.currency).exists(),
        }
        context |= self.admin_site.each_context(request)
        return TemplateResponse(request, "admin/submissions/margin.html", context)


def _exported(line: Line) -> dict[str, Any]:
    money = (round(amount, 4) for amount in (line.revenue, line.cost, line.margin))
    values = (line.key, line.label, line.urls, as_decimal(line.credits), *money)
    return dict(zip(COLUMNS, values, strict=True))
