from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from django.http import HttpResponseBase
from django.urls import path
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find
from accounts.api.authentication import KeyedView
from core.api.listings import Listing
from core.api.operations import Section
from core.api.shapes import Credits, Shape, shown
from sites.models import Site
from watches.telling.models import Report, Subject

operation = Section("Monitoring and autopilot")


def _figure(name: str) -> Callable[[Report], Any]:
    return lambda report: report.figures[name]


class SiteAlert(Shape):
    id: int
    subject: Subject
    about: str = shown("The name of the site, watch or credential.")
    message: str
    examples: list[str] = shown("Up to ten of the URLs.")
    created_at: datetime


class MonthlyReport(Shape):
    id: int
    month: date = shown("Its first day.")
    complete: bool = shown(
        "False if it was made before the month's end.", source=_figure("is_whole")
    )
    percent_indexed: float | None = shown(
        "Of the indexable pages whose status was known.", source=_figure("share")
    )
    gained: int = shown(source=_figure("gained"))
    lost: int = shown(source=_figure("lost"))
    fixed: int = shown(source=_figure("fixed"))
    sent: int = shown(source=_figure("sent"))
    indexed_afterwards: int = shown(source=_figure("indexed_afterwards"))
    median_days: int | None = shown("From sending to indexing.", source=_figure("median_days"))
    spent: Credits = shown("Less refunds.", source=_figure("spent"))
    made_at: datetime


class AlertsView(KeyedView):
    @needs(Scope.READ)
    @operation("list_site_alerts", Listing("alerts", SiteAlert))
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        """List a site's alerts."""
        return self.listed(find(self.principal, Site, pk=site_id).alerts.all())


class ReportsView(KeyedView):
    @needs(Scope.READ)
    @operation("list_site_reports", Listing("reports", MonthlyReport))
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        """List a site's monthly reports, with their figures."""
        return self.listed(find(self.principal, Site, pk=site_id).reports.exclude(made_at=None))


urlpatterns = [
    path("sites/<id:site_id>/alerts", AlertsView.as_view()),
    path("sites/<id:site_id>/reports", ReportsView.as_view()),
]
