from typing import Any

from django import template
from django.conf import settings
from django.utils import timezone

from accounts import alerts
from accounts.models import Account, Activity
from core import options
from core.jobs import heartbeat
from fetching.rendering import program
from providers.models import Provider
from providers.monitoring.health import health
from providers.registry import SANDBOX
from submissions.queue import backlog

register = template.Library()

LISTED = 10


@register.simple_tag
def operators_day() -> dict[str, Any]:
    depth, due_since = backlog.depth(), backlog.due_since()
    waiting = Account.objects.filter(api_access=False, api_access_requested_at__isnull=False)
    return {
        "maintenance": options.current().maintenance,
        "alerts": alerts.open_alerts().order_by("-pk")[:LISTED],
        "can_mail": settings.MAIL_ENABLED,
        "alert_recipients": alerts.recipients(),
        "has_browser": bool(program.find()),
        "browser_command": program.INSTALL_COMMAND,
        "depth": depth,
        "overdue_since": due_since if due_since and due_since < timezone.now() else None,
        "oldest": backlog.oldest_waiting() if depth["pending"] else None,
        "pulses": heartbeat.pulses(),
        "providers": [(p, health(p)) for p in Provider.objects.exclude(kind=SANDBOX)],
        "requests": waiting.order_by("api_access_requested_at")[: 5 * LISTED],
        "activity": Activity.objects.select_related("actor", "user", "account").order_by("-pk")[
            :LISTED
        ],
    }
