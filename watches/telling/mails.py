"""The daily mail and the monthly one. A client's come under its agency's name."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.template.loader import render_to_string

from accounts import mail
from accounts.fronts.front import front_of
from accounts.models import Account
from accounts.people import members
from watches.telling.models import Alert, Report

OLDEST_ALERT = timedelta(days=3)
MOST_ALERTS, MOST_REPORTS = 50, 25  # In one mail. It counts the rest.


def send_alerts(account: Account, alerts: Sequence[Alert]) -> None:
    first, *others = dict.fromkeys(alert.about for alert in alerts)
    subject = f"News of {first}" + f" and {len(others):,} more" * bool(others)
    context = {"alerts": alerts[:MOST_ALERTS], "more": len(alerts[MOST_ALERTS:])}
    _send(account, subject, "watches/daily_mail.txt", context)


def send_reports(account: Account, reports: QuerySet[Report]) -> None:
    shown = list(reports.select_related("site").order_by("-month", "site__host")[:MOST_REPORTS])
    about = shown[0].site.host if len(shown) == 1 else "Your sites"
    context = {"reports": shown, "more": reports.count() - len(shown)}
    subject = f"{about} in Google: {shown[0].month:%B %Y}"
    _send(account, subject, "watches/monthly_mail.txt", context)


def _send(account: Account, subject: str, template: str, context: dict[str, Any]) -> None:
    front = front_of(account)
    body = render_to_string(template, context | {"account": account, "base": front.link("")})
    mail.send(front, members.addresses(account), subject, body)
