"""Telling the admins that something needs them: once for each cause, in the admin and by mail."""

import logging
from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db.models import QuerySet
from django.utils import timezone

from accounts.models import Account, Alert, Role
from core import sql, tasks

logger = logging.getLogger(__name__)

MAIL_TASK = "alerts.mail"
# A cause that returns this soon reopens its alert, so one that flaps sends one mail.
QUIET = timedelta(hours=1)


def alert(key: str, subject: str, message: str = "") -> None:
    """`key` names the cause. While its alert is open, a further call changes nothing."""
    if open_alerts().filter(key=key).exists():
        return
    subject = " ".join(subject.split())[:200]
    recent = Alert.objects.filter(key=key, cleared_at__gt=timezone.now() - QUIET)
    if not recent.update(cleared_at=None, subject=subject, message=message):
        new = Alert(key=key, subject=subject, message=message)
        Alert.objects.bulk_create([new], ignore_conflicts=True)
    logger.warning("Alert: %s", subject)
    tasks.wake(MAIL_TASK)


def clear(*keys: str) -> None:
    """The cause has gone. With no alert open this only reads, so call it freely."""
    if (cleared := open_alerts().filter(key__in=keys)).exists():
        cleared.update(cleared_at=timezone.now())


def open_alerts() -> QuerySet[Alert]:
    return Alert.objects.filter(cleared_at=None)


def mail_alerts() -> None:
    if not settings.MAIL_ENABLED:
        return
    admins = Account.objects.filter(role=Role.ADMIN, is_active=True).exclude(email="")
    recipients = list(admins.values_list("email", flat=True))
    for waiting in list(open_alerts().filter(mailed_at=None)[:20]) if recipients else []:
        row = Alert.objects.filter(pk=waiting.pk)
        if not row.filter(mailed_at=None).update(mailed_at=timezone.now()):
            continue  # Another worker has it.
        body = f"{waiting.message}\n\n{settings.PUBLIC_URL}/admin/accounts/alert/\n"
        sql.release()
        try:
            send_mail(f"[CrawlMe] {waiting.subject}", body, None, recipients)
        except OSError as error:
            row.update(mailed_at=None)
            logger.warning("An alert was not mailed, and will be tried again: %r", error)
            return
