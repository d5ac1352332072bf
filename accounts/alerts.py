"""Telling the admins that something needs them: once for each cause, in the admin and by mail."""

import logging
from collections.abc import Callable
from datetime import timedelta
from smtplib import SMTPRecipientsRefused

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from accounts import mail
from accounts.fronts.front import our_front
from accounts.models import Account, Alert, Role
from accounts.people import members
from core.jobs import tasks

logger = logging.getLogger(__name__)

MAIL_TASK = "alerts.mail"
MAIL_FAILS = "mail"
# A cause that returns this soon reopens its alert, so one that flaps sends one mail.
QUIET = timedelta(hours=1)
SEEN_PRECISION = timedelta(minutes=1)


def alert(key: str, subject: str, message: str = "", path: str = "") -> None:
    """`key` names the cause, and `path` the page on which to mend it.

    While its alert is open, a further call only keeps that up to date.
    """
    now = timezone.now()
    news = {"subject": " ".join(subject.split())[:200], "message": message, "path": path}
    if (standing := open_alerts().filter(key=key).values(*news, "seen_at").first()) is not None:
        seen_at = standing.pop("seen_at")
        if standing != news or not seen_at or seen_at < now - SEEN_PRECISION:
            open_alerts().filter(key=key).update(**news, seen_at=now)
        return
    recent = Alert.objects.filter(key=key, cleared_at__gt=now - QUIET)
    if not recent.update(**news, cleared_at=None, raised_at=now, seen_at=now):
        new = Alert(key=key, **news, raised_at=now, seen_at=now)
        Alert.objects.bulk_create([new], ignore_conflicts=True)
    logger.warning("Alert: %s", news["subject"])
    tasks.wake(MAIL_TASK)


def clear(*keys: str) -> None:
    """The cause has gone. With no alert open this only reads, so call it freely."""
    if (cleared := open_alerts().filter(key__in=keys)).exists():
        cleared.update(cleared_at=timezone.now())


def open_alerts() -> QuerySet[Alert]:
    return Alert.objects.filter(cleared_at=None)


def recipients() -> list[str]:
    admins = Account.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk")
    return list(dict.fromkeys(address for one in admins for address in members.addresses(one)))


def went_out(sending: Callable[[], object]) -> bool:
    """For mail that a person is waiting for: a fault of the mail server is the admins' to mend."""
    try:
        sending()
    except SMTPRecipientsRefused:
        return False
    except OSError as error:
        alert(
            MAIL_FAILS,
            "Mail cannot be sent",
            "People get no links to sign up, join or reset a password. Check CRAWLME_EMAIL_URL"
            f" and the mail server. The fault was: {error!r}",
        )
        return False
    clear(MAIL_FAILS)
    return True


def mail_alerts() -> None:
    if not settings.MAIL_ENABLED:
        return
    admins = recipients()
    for waiting in list(open_alerts().filter(mailed_at=None)[:20]) if admins else []:
        row = Alert.objects.filter(pk=waiting.pk)
        if not row.filter(mailed_at=None).update(mailed_at=timezone.now()):
            continue  # Another worker has it.
        try:
            mail.send(our_front(), admins, f"[CrawlMe] {waiting.subject}", _body(waiting))
        except OSError as error:
            row.update(mailed_at=None)
            logger.warning("An alert was not mailed, and will be tried again: %r", error)
            return


def _body(waiting: Alert) -> str:
    when = f"Raised at {waiting.raised_at:%Y-%m-%d %H:%M} UTC."
    link = our_front().link(waiting.path or f"/admin/accounts/alert/{waiting.pk}/change/")
    return "\n\n".join(filter(None, (waiting.message, when, link))) + "\n"
