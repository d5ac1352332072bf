"""Alerts. Each is stored for the daily mail and sent as a webhook event, in one transaction."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.dispatch import receiver
from django.utils.text import Truncator

from core.periods import midnight
from providers.models import Cause, Credential
from providers.monitoring import health
from sites import diagnosis, history
from sites.models import Happening, IndexDay, IndexState, Page, Site
from watches import incidents
from watches.models import QUESTIONS, Incident, Trouble, Watch
from watches.telling.models import Alert, Subject
from webhooks.events import EventType, emit

EXAMPLES = 10
PAGES_AT_ONCE = 2000
MAX_MESSAGE_LENGTH = 600
NEEDS_MENDING = ("Refused", "Test failed", Cause.REFUSED.label)
EVENTS = {
    Subject.LOST: EventType.PAGES_LOST,
    Subject.TROUBLE: EventType.SITE_TROUBLE,
    Subject.RECOVERED: EventType.SITE_RECOVERED,
    Subject.JUMP: EventType.JUMP_HELD,
    Subject.WATCH: EventType.WATCH_FAILED,
    Subject.CREDENTIAL: EventType.CREDENTIAL_FAILED,
}
OVER: dict[str, str] = {
    Trouble.SITEMAP: "The sitemaps can be read again.",
    Trouble.DOWN: "The site answers again.",
    Trouble.NOINDEX: "The site as a whole is no longer marked noindex.",
    Trouble.BLOCKED: "robots.txt no longer blocks the site as a whole.",
    Trouble.UNPROVED: "The site is proved again, and monitoring goes on.",
}


class News(NamedTuple):
    account_id: int
    site: Site | None
    subject: Subject
    message: str
    data: Mapping[str, Any]  # For the event.
    examples: Sequence[str] = ()
    about: str = ""  # Where that is no site.


def tell(news: News) -> None:
    site, message = news.site, Truncator(news.message).chars(MAX_MESSAGE_LENGTH)
    Alert.objects.create(
        account_id=news.account_id,
        site=site,
        subject=news.subject,
        about=site.host if site else news.about,
        message=message,
        examples=list(news.examples),
    )
    where = {"site_id": site.pk, "url": site.origin} if site else {}
    emit(news.account_id, EVENTS[news.subject], [{**where, "message": message, **news.data}])


@receiver(incidents.began)
def _began(incident: Incident, **_: Any) -> None:
    watch, data = incident.watch, {"kind": incident.kind, "pages": incident.pages}
    if incident.kind not in QUESTIONS:
        label, message = Trouble(incident.kind).label, incident.message
        message = message if message.startswith(label) else f"{label}. {message}"
        tell(News(watch.account_id, watch.site, Subject.TROUBLE, message, data))
        return
    message = f"{incident.message} We hold {incident.pages:,} until you release or drop them."
    data |= {"watch_id": None} if watch.site else {"site_id": None, **_naming(watch)}
    tell(News(watch.account_id, watch.site, Subject.JUMP, message, data, about=watch.name))


@receiver(incidents.ended)
def _ended(incident: Incident, **_: Any) -> None:
    if message := OVER.get(incident.kind):
        watch, data = incident.watch, {"kind": incident.kind, "pages": incident.pages}
        tell(News(watch.account_id, watch.site, Subject.RECOVERED, message, data))


def watch_failed(watch: Watch, status: str, error: str) -> None:
    data = {**_naming(watch), "name": watch.name, "status": status, "error": error}
    message = f"The watch's last round could not read everything. {error}"
    tell(News(watch.account_id, None, Subject.WATCH, message, data, about=watch.name))


def _naming(watch: Watch) -> dict[str, Any]:
    return {"watch_id": watch.pk, "url": watch.url}


def lost_pages(account_id: int, first: date, until: date) -> list[News]:
    """One for each site that lost pages in those days, less any that are back already."""
    days = IndexDay.objects.filter(host__account_id=account_id, day__gte=first, day__lt=until)
    hosts = dict(days.filter(lost__gt=0).values_list("host__host", "host_id"))
    sites = Site.objects.filter(account_id=account_id)
    found = (_lost(site, hosts[site.host], first, until) for site in sites if site.host in hosts)
    return list(filter(None, found))


def _lost(site: Site, host_id: int, first: date, until: date) -> News | None:
    entries = history.between(host_id, [Happening.LOST], midnight(first), midnight(until))
    ids = sorted({entry.page_id for entry in entries})
    reasons, examples = Counter[str](), list[str]()
    for start in range(0, len(ids), PAGES_AT_ONCE):
        pages = Page.objects.filter(
            pk__in=ids[start : start + PAGES_AT_ONCE], status=IndexState.NOT_INDEXED
        )
        for page in pages.only("url", "cause", "status", "coverage").order_by("pk"):
            if finding := diagnosis.advice_on(page):
                reasons[finding.label] += 1
                examples += [page.url][: EXAMPLES - len(examples)]
    if not (count := reasons.total()):
        return None
    why = "; ".join(f"{label}: {pages:,}" for label, pages in reasons.most_common())
    message = f"{count:,} page{'s' * (count > 1)} dropped out of Google's index. {why}."
    data = {"pages": count, "since": first, "until": until - timedelta(1), "examples": examples}
    return News(site.account_id, site, Subject.LOST, message, data, examples)


def broken_credentials(account_id: int) -> dict[int, News]:
    """By id. A cooldown that passes by itself is not the owner's to mend."""
    own = Credential.objects.filter(account_id=account_id).defer("encrypted_config")
    credentials = list(own)
    return {
        credential.pk: News(
            account_id,
            None,
            Subject.CREDENTIAL,
            f"The credential “{credential}” needs mending. {found.detail}".strip(),
            {"credential_id": credential.pk, "name": credential.name},
            about=str(credential),
        )
        for credential, found in zip(credentials, health.of_credentials(credentials), strict=True)
        if found.word in NEEDS_MENDING
    }
