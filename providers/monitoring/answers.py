"""Keeping what deliveries show of providers and sites. `health.judge` reads it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.utils import timezone

from core.db import sql
from core.jobs import tasks
from core.text import printable
from providers.adapter import Outcome, Report, Scope, Verdict
from providers.connections import checks
from providers.models import Credential, LastAnswer, Provider, SiteRefusal
from providers.registry import INDEXNOW
from providers.routing.router import Route
from sites import key_file
from sites.models import Site

TAKEN = (Verdict.DONE, Verdict.ACCEPTED)
REFUSING = (Verdict.REJECTED, Verdict.CREDENTIAL_BROKEN)


class Asked(NamedTuple):
    """What a refusal is about."""

    account_id: int
    host: str
    provider_id: int
    credential: int
    place: str


class KeyFileOfSite(NamedTuple):
    site_id: int
    place: str
    key: str
    state: str


def keep(calls: Iterable[tuple[Route, Report]]) -> None:
    """For a group of calls, oldest first. It reads twice, and writes only what has changed."""
    answered = [(route, _outcomes(report)) for route, report in calls]
    _note_good([route for route, said in answered if any(o.verdict in TAKEN for o in said)])
    latest = {
        Asked(r.account_id, r.host, r.provider_id, r.credential_id, r.place): (r, said)
        for r, said in answered
        if r.host
    }
    if not latest:
        return
    sites, refusals = _read(list(latest))
    for asked, (route, said) in latest.items():
        site = sites.get(asked[:2])
        if site or route.credential_id:
            _note_refusal(asked, route, said, refusals.get(asked))
        if site and route.kind == INDEXNOW and (route.place, route.indexnow_key) == site[1:3]:
            _note_key_file(site, route, said)


def _outcomes(report: Report) -> list[Outcome]:
    return list(dict.fromkeys((*report.outcomes.values(), report.default)))


def _note_good(routes: Sequence[Route]) -> None:
    if not routes:
        return
    behind = f"WHERE id {sql.IN_INTEGERS} AND last_answer <> '{LastAnswer.GOOD}'"
    for is_credential, pk in sql.fetch_all(
        f"SELECT 0, id FROM providers_provider {behind}"
        f" UNION ALL SELECT 1, id FROM providers_credential {behind}",
        [
            sql.integers({r.provider_id for r in routes}),
            sql.integers({r.credential_id for r in routes}),
        ],
    ):
        model = Credential if is_credential else Provider
        model.objects.filter(pk=pk).update(last_answer=LastAnswer.GOOD)


def _read(asked: list[Asked]) -> tuple[dict[tuple[int, str], KeyFileOfSite], dict[Asked, str]]:
    table, values = sql.table(
        account_id=("bigint", [one.account_id for one in asked]),
        host=("text", [one.host for one in asked]),
    )
    rows = sql.fetch_all(
        "SELECT t.account_id, t.host, r.provider_id, r.credential, r.place, r.reason, s.id,"
        " coalesce(nullif(s.key_location, ''), s.origin), coalesce(nullif(s.indexnow_key, ''),"
        " (SELECT indexnow_key FROM accounts_account WHERE id = s.account_id)), s.key_file_state"
        f" FROM {table} AS t"
        " LEFT JOIN providers_site s ON s.account_id = t.account_id AND s.host = t.host"
        " LEFT JOIN providers_siterefusal r ON r.account_id = t.account_id AND r.host = t.host"
        " WHERE s.id IS NOT NULL OR r.id IS NOT NULL",
        values,
    )
    sites = {(row[0], row[1]): KeyFileOfSite(*row[6:]) for row in rows if row[6]}
    return sites, {Asked(*row[:5]): row[5] for row in rows if row[2]}


def _note_refusal(asked: Asked, route: Route, said: list[Outcome], stored: str | None) -> None:
    # IndexNow accepts before it has looked at the key.
    proof = (Verdict.DONE,) if route.kind == INDEXNOW else TAKEN
    if any(outcome.verdict in proof for outcome in said):
        if stored is not None:
            SiteRefusal.objects.filter(**asked._asdict()).delete()
        return
    refusal = next((o for o in said if _refuses_site(o) and not _is_ours(route, o)), None)
    if refusal and (reason := printable(refusal.reason)) != stored:
        SiteRefusal.objects.bulk_create(
            [SiteRefusal(**asked._asdict(), reason=reason, since=timezone.now())],
            update_conflicts=True,
            unique_fields=["account", "host", "provider", "credential", "place"],
            update_fields=["reason"],
        )


def _note_key_file(site: KeyFileOfSite, route: Route, said: list[Outcome]) -> None:
    now = timezone.now()
    # Its owner may have changed the key since the call.
    row = Site.objects.filter(pk=site.site_id, key_file_state=site.state)
    if any(outcome.verdict is Verdict.DONE for outcome in said):
        if site.state == "published":
            return
        url = key_file.key_file_url(route.place, route.indexnow_key, route.key_location)
        message = f"IndexNow has accepted the key file {url}."
        # Only our own look at the file can show who owns the site, so one follows.
        row.update(key_file_state="published", key_file_message=message, next_check_at=now)
    elif site.state in ("published", "unconfirmed") and any(_is_ours(route, o) for o in said):
        row.filter(next_check_at__gt=now).update(next_check_at=now)
    else:
        return
    tasks.wake(checks.SITES_TASK)


def _refuses_site(outcome: Outcome) -> bool:
    """Google refuses URL by URL, with advice for the credential's owner."""
    about_site = outcome.scope is Scope.HOST or (outcome.scope is Scope.URL and outcome.advice)
    return outcome.verdict in REFUSING and bool(about_site)


def _is_ours(route: Route, outcome: Outcome) -> bool:
    """Whether it is what we found of the key file, and no answer of the engine's."""
    failed = outcome.verdict not in TAKEN and outcome.scope is Scope.HOST
    return route.kind == INDEXNOW and failed and not outcome.detail
