"""A site's alerts and monthly reports, and the report that a link shows to anyone who has it."""

from datetime import date, timedelta

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from accounts import brands
from accounts.access.principals import Scope, public
from accounts.access.visibility import find
from accounts.fronts.front import Front, front_of
from core.errors import Refusal
from dashboard.shared import paging
from dashboard.shared.access import PageRequest, action, form_page, may_use, page
from dashboard.sites import trends
from sites.diagnosis import Day
from sites.models import IndexDay, Site
from watches.telling import bulletins, reports
from watches.telling.models import Report

ALERTS = 20


class MonthForm(forms.Form):
    month = forms.TypedChoiceField(
        label="Month",
        choices=lambda: [(str(month), f"{month:%B %Y}") for month in reports.months()],
        coerce=date.fromisoformat,
    )


class MailForm(forms.Form):
    daily_mail = forms.BooleanField(label="Alerts, at most one mail a day", required=False)
    monthly_mail = forms.BooleanField(label="The reports, once a month", required=False)


@page(Scope.READ)
def listing(request: PageRequest, site_id: int) -> HttpResponse:
    site = find(request.principal, Site, pk=site_id)
    rows, front = list(site.reports.order_by("-month")), front_of(request.account)
    context = {
        "site": site,
        "reports": [(report, _link(front, report)) for report in rows],
        "making": any(report.due_at for report in rows),
        "alerts": paging.paginate(request, site.alerts.all(), ALERTS),
        "month_form": MonthForm(),
        "may_make": may_use(request, reverse("site-report-make", args=[site.pk])),
        "bulletin": bulletins.of(request.account),
        "may_set_mail": may_use(request, reverse("site-mail")),
        "mail_enabled": settings.MAIL_ENABLED,
    }
    return render(request, "dashboard/sites/reports.html", context)


@page(Scope.READ)
def report(request: PageRequest, site_id: int, report_id: int) -> HttpResponse:
    found = reports.find(find(request.principal, Site, pk=site_id), report_id)
    return _render(request, found, back_to=reverse("site-reports", args=[site_id]))


@require_safe
@never_cache
def shared(request: HttpRequest, token: str) -> HttpResponse:
    if not (found := reports.by_link(token)):
        raise Http404
    response = _render(request, found)
    response["X-Robots-Tag"], response["Referrer-Policy"] = "noindex", "no-referrer"
    return response


@action(Scope.SITES)
def make(request: PageRequest, site_id: int) -> HttpResponse:
    site, form = find(request.principal, Site, pk=site_id), MonthForm(request.POST)
    if not form.is_valid():
        raise Refusal("Choose one of the months that are offered.")
    reports.ask_for(site, form.cleaned_data["month"])
    return redirect("site-reports", site.pk)


@action(Scope.SITES)
def share(request: PageRequest, site_id: int, report_id: int) -> HttpResponse:
    reports.share(reports.find(find(request.principal, Site, pk=site_id), report_id))
    messages.success(request, "Anyone who has the link can read this report, until you revoke it.")
    return redirect("site-reports", site_id)


@action(Scope.SITES)
def revoke(request: PageRequest, site_id: int, report_id: int) -> HttpResponse:
    reports.revoke(reports.find(find(request.principal, Site, pk=site_id), report_id))
    messages.success(request, "The link no longer works.")
    return redirect("site-reports", site_id)


@form_page(Scope.SITES)
def choose_mail(request: PageRequest) -> HttpResponse:
    sent = request.POST if request.method == "POST" else None  # Unticked boxes send nothing.
    form = MailForm(sent, initial=vars(bulletins.of(request.account)))
    if form.is_valid():
        bulletins.set_mail(request.account, request.actor, **form.cleaned_data)
        messages.success(request, "Your choice of mail is saved.")
        return redirect("site-mail")
    context = {"form": form, "mail_enabled": settings.MAIL_ENABLED}
    return render(request, "dashboard/sites/mail.html", context)


def _link(front: Front, report: Report) -> str:
    return report.token and front.link(reverse("shared-report", args=[report.token]))


def _render(request: HttpRequest, report: Report, back_to: str = "") -> HttpResponse:
    days = [
        Day(report.month + timedelta(number), IndexDay(**counts))
        for number, counts in enumerate(report.figures["days"])
    ]
    context = {
        "report": report,
        "month": report.figures,
        "last_day": days[-1].day,
        "brand": brands.brand_of(report.site.account),
        "back_to": back_to,
        **trends.columns(days),
    }
    return render(request, "dashboard/sites/report.html", context)


ALL = "sites/<id:site_id>/reports"
urlpatterns = [
    path(ALL, listing, name="site-reports"),
    path(f"{ALL}/make", make, name="site-report-make"),
    path(f"{ALL}/<id:report_id>", report, name="site-report"),
    path(f"{ALL}/<id:report_id>/share", share, name="site-report-share"),
    path(f"{ALL}/<id:report_id>/revoke", revoke, name="site-report-revoke"),
    path("sites/mail", choose_mail, name="site-mail"),
    path("reports/<slug:token>", public(shared), name="shared-report"),
]
