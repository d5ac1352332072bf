"""One URL's way through one provider. No credits move, but its quota and rate count it."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts.models import Account
from core import options
from core.db.paging import position
from core.errors import Refusal
from core.urls import InvalidUrl, host_of, normalize, trim
from providers.adapter import Action, Handover, Outcome, Report, Verdict
from providers.adapters.http import Stop
from providers.connections import checks
from providers.models import Provider
from providers.monitoring import answers
from providers.registry import SANDBOX
from providers.routing import calls, router
from providers.routing.router import Route, Router

OPEN = (Verdict.ACCEPTED, Verdict.UNKNOWN)
CALL_SECONDS = 60
RAISED = Report(Outcome(Verdict.UNKNOWN, detail="The adapter raised an error."))


def provider_named(name: str) -> Provider:
    """By its id, its name or its kind."""
    providers = Provider.objects.filter(retired=False).exclude(kind=SANDBOX)
    found = providers.filter(pk=position(name) or 0) or providers.filter(
        Q(name__iexact=name) | Q(kind=name.lower())
    )
    if len(found) == 1:
        return found[0]
    if not (listed := ", ".join(f"{p.pk} ({p.name})" for p in found or providers)):
        raise Refusal("There is no provider yet. Add one with add_provider.")
    fault = "Several providers are" if found else "No provider is"
    raise Refusal(f"{fault} called {name!r}. Give one of these ids: {listed}.")


class Trial:
    """The URL goes as `account` would send it, though the provider may be off or cooling down."""

    def __init__(self, provider: Provider, account: Account, url: str) -> None:
        try:
            self.url = normalize(trim(url))
        except InvalidUrl as error:
            raise Refusal(f"That is not a URL that can be sent. {error}") from None
        if provider.adapter_class.needs_site:
            checks.test(provider)  # The site may have been verified a moment ago.
        self.route = _route(provider, account, self.url)
        self.adapter = router.connect(self.route)
        self.handover = self.route.handover(uuid.uuid4().hex, [self.url], 0, Action.UPDATE)
        self.accepted = False

    def secrets(self) -> list[str]:
        """Ask after each call: an adapter gains tokens as it works."""
        found = [self.route.indexnow_key]
        with suppress(Stop):  # A key file that cannot be read is never sent.
            found += self.adapter.secrets()
        return found

    def send(self) -> Outcome:
        with transaction.atomic():
            calls.lock_provider(self.route.provider_id)
            room = calls.admit(self.route, now := timezone.now())
            if isinstance(room, datetime):
                raise Refusal("Its calls for this minute are used up. Nothing was sent.")
            if not room:
                raise Refusal("Its quota for today is spent. Nothing was sent.")
            calls.spend(self.route, 1, now)
        return self._call(self.adapter.send, first=True)

    def ask_again(self, last: Outcome, until: datetime) -> Outcome | None:
        """Wait as a worker would, and ask about an OPEN outcome. None if that is past `until`."""
        soonest = timezone.now() + timedelta(seconds=options.current().poll_seconds)
        due: datetime | None = max(last.until or soonest, soonest)
        while due:
            if due > until:
                return None
            time.sleep(max(0, (due - timezone.now()).total_seconds()))
            with transaction.atomic():
                due = calls.admit_again(self.route, timezone.now())
        return self._call(self.adapter.poll if self.accepted else self.adapter.resume, first=False)

    def _call(self, step: Callable[[Handover], Report], *, first: bool) -> Outcome:
        handover = replace(self.handover, deadline=time.monotonic() + CALL_SECONDS)
        sent_at, self.adapter.calls_made = timezone.now(), 0
        report = checks.guarded(lambda: step(handover), RAISED)
        calls.count_further(self.route, self.adapter.calls_made)
        calls.learn(self.route, report, [self.url], sent_at, first_call=first)
        answers.keep([(self.route, self.route.with_advice(report))])
        if report.state is not None:
            self.handover = replace(handover, state=report.state)
        outcome = report.outcomes.get(self.url, report.default)
        self.accepted |= outcome.verdict is Verdict.ACCEPTED
        return outcome


def _route(provider: Provider, account: Account, url: str) -> Route:
    routes = Router(account.pk, timezone.now())
    for candidate in routes.eligible.candidates(url, Action.UPDATE, even_off=True):
        if candidate.provider.id == provider.pk:
            return replace(routes.route_to(candidate), probes=[])
    raise Refusal(f"{_why_not(provider, routes, account, url)} Nothing was sent.")


def _why_not(provider: Provider, routes: Router, account: Account, url: str) -> str:
    eligible, host = routes.eligible, host_of(url)
    if all(other.id != provider.pk for other in eligible.set_up):
        return f"{provider} does not serve the account {account}. Name one that it does."
    if all(other.id != provider.pk for other in eligible.providers_for(host, even_off=True)):
        return f"{provider} is limited to other hosts than {host}."
    sites = (c for c in eligible.covered(host) if c.provider_id == provider.pk and c.can_submit)
    if provider.adapter_class.needs_site and not any(site.holds(url) for site in sites):
        found = f"The credential for {provider} covers no site with this URL."
        return f"{found} {provider.check_message}".strip()
    return f"{provider} takes only job and livestream pages, and this URL is not marked as one."
