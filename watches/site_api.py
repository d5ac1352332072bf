from datetime import datetime

from django.http import HttpResponseBase
from django.urls import path
from rest_framework.request import Request

from accounts.access.principals import Scope, needs
from accounts.access.visibility import find
from accounts.api.authentication import KeyedView
from core import periods, urls
from core.api.operations import Section
from core.api.shapes import Credits, Shape, given, like, shown
from crawls.parameters import MAX_PATTERNS
from providers.engines import Engines
from sites.models import Site
from watches import api, control, incidents, models, monitoring, sending
from watches.models import QUESTIONS, CapPeriod, Round, Trouble
from watches.queue import entries, jumps

operation = Section("Monitoring and autopilot")

_PATTERNS = {"max": MAX_PATTERNS, "each": urls.MAX_LENGTH}


def troubles(watch: models.Watch) -> list[models.Incident]:
    return [] if watch.paused else list(incidents.open_ones(watch).exclude(kind__in=QUESTIONS))


def spent(watch: models.Watch) -> int:
    return sending.spent(watch) if watch.pk else 0


class SiteProblem(Shape):
    kind: str = shown(choices=[kind.value for kind in Trouble if kind not in QUESTIONS])
    message: str
    since: datetime = shown(source="started_at")


class Monitoring(Shape):
    status: str = shown(
        "OFF, ACTIVE or FAILING.",
        source=lambda it: "OFF" if it.paused else "FAILING" if it.error else "ACTIVE",
    )
    interval_minutes: int = like(api.Watch.interval_minutes, min=monitoring.MIN_INTERVAL_MINUTES)
    fetch_budget: int = like(
        api.Watch.fetch_budget, meaning="Pages a day that it fetches; 20,000 by default.", min=1
    )
    sitemap_url: str = given(
        "Empty: those that robots.txt names, or else `/sitemap.xml`.",
        source=monitoring.sitemap_url,
        max=urls.MAX_LENGTH,
        blank=True,
    )
    problems: list[SiteProblem] = shown(source=troubles)
    error: str | None = like(api.Watch.error)
    checking: bool = like(api.Watch.checking)
    checked_at: datetime | None
    next_check_at: datetime | None = like(api.Watch.next_check_at)


class Autopilot(Shape):
    budget: Credits = given(
        "Credits a period. With 0, the default, it is off.", source="spending_cap"
    )
    budget_period: CapPeriod = given("`month` by default.", source="cap_period")
    spent: Credits = shown("In this period, less refunds.", source=spent)
    budget_renews_at: datetime = shown(source="cap_period", spell=periods.end)
    include_patterns: list[str] = given("If any, a URL must contain one of them.", **_PATTERNS)
    exclude_patterns: list[str] = given("A URL must contain none of them.", **_PATTERNS)
    send_removals: bool = given("Send a removal notice for a page that is confirmed gone.")
    engines: Engines = given(
        "Those that must be told of new, changed and gone pages. Empty: routing chooses them."
    )
    held: int = like(api.Watch.held)
    held_reason: str | None = like(api.Watch.held_reason)
    jump: api.Jump | None = shown("What waits to be released or dropped.", source=jumps.asked)
    send_error: str | None = like(api.Watch.send_error)


class _SiteView(KeyedView):
    def site(self, site_id: int) -> Site:
        return find(self.principal, Site, pk=site_id)


class MonitoringView(_SiteView):
    @needs(Scope.READ)
    @operation("get_monitoring", Monitoring)
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        """Read how a site's monitoring stands.

        It is turned on and off by `monitor` on the site.
        """
        return self.answer(monitoring.of(self.site(site_id)))

    @needs(Scope.SITES)
    @operation("change_monitoring", Monitoring, 409, body=Monitoring)
    def patch(self, request: Request, site_id: int) -> HttpResponseBase:
        """Change how a site is monitored."""
        return self.answer(monitoring.change(self.site(site_id), **self.given()))


class CheckView(_SiteView):
    @needs(Scope.SITES)
    @operation("check_monitored_site", Monitoring, 202, 409)
    def post(self, request: Request, site_id: int) -> HttpResponseBase:
        """Look at a site's pages now, within today's fetch budget."""
        control.check_now(watch := monitoring.running(self.site(site_id)))
        return self.answer(watch)


class RoundsView(_SiteView):
    @needs(Scope.READ)
    @operation("list_monitoring_rounds", api.ROUNDS)
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        """List the rounds of a site's monitoring."""
        rounds = Round.objects.filter(watch=monitoring.of(self.site(site_id)).pk or 0)
        return self.listed(rounds.prefetch_related("batches__batch"))


class AutopilotView(_SiteView):
    @needs(Scope.READ)
    @operation("get_autopilot", Autopilot)
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        """Read a site's autopilot."""
        return self.answer(monitoring.of(self.site(site_id)))

    @needs(Scope.SUBMIT)
    @operation("change_autopilot", Autopilot, 409, body=Autopilot)
    def patch(self, request: Request, site_id: int) -> HttpResponseBase:
        """Set a site's autopilot.

        A budget turns it on. The site must be monitored.
        """
        site = self.site(site_id)
        return self.answer(monitoring.set_autopilot(site, self.principal.key_id, **self.given()))


class HeldView(_SiteView):
    @needs(Scope.READ)
    @operation("list_autopilot_urls", api.HELD)
    def get(self, request: Request, site_id: int) -> HttpResponseBase:
        """List the URLs that an autopilot holds back."""
        return self.listed(entries.held(monitoring.of(self.site(site_id))))

    @needs(Scope.SUBMIT)
    @operation("dismiss_autopilot_urls", api.Dismissed)
    def delete(self, request: Request, site_id: int) -> HttpResponseBase:
        """Drop the URLs that an autopilot holds back, unsent."""
        watch = monitoring.of(self.site(site_id))
        return self.answer(dismissed=control.dismiss_held(watch))


class JumpView(_SiteView):
    @needs(Scope.SUBMIT)
    @operation("release_autopilot_jump", api.Released, 409, body=api.Release, strict=True)
    def post(self, request: Request, site_id: int) -> HttpResponseBase:
        """Release a jump, so that its URLs are sent within the budget."""
        watch = monitoring.running(self.site(site_id))
        return self.answer(
            released=control.release_jump(watch, self.principal.key_id, **self.given())
        )

    @needs(Scope.SUBMIT)
    @operation("drop_autopilot_jump", api.Dismissed, 409)
    def delete(self, request: Request, site_id: int) -> HttpResponseBase:
        """Drop a jump's URLs, unsent."""
        return self.answer(dismissed=control.drop_jump(monitoring.of(self.site(site_id))))


urlpatterns = [
    path("sites/<id:site_id>/monitoring", MonitoringView.as_view()),
    path("sites/<id:site_id>/monitoring/check", CheckView.as_view()),
    path("sites/<id:site_id>/monitoring/rounds", RoundsView.as_view()),
    path("sites/<id:site_id>/autopilot", AutopilotView.as_view()),
    path("sites/<id:site_id>/autopilot/held", HeldView.as_view()),
    path("sites/<id:site_id>/autopilot/jump", JumpView.as_view()),
]
