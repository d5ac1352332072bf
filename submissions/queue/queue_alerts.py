"""Telling the operator that the queue does not move, or that URLs have nowhere to go."""

from django.urls import reverse

from accounts import alerts
from submissions.queue import backlog
from submissions.queue.restores import pause

STUCK, STRANDED = "queue stuck", "queue stranded"


def review() -> None:
    _review_movement()
    _review_stranded()
    if pause.current():
        pause.announce()
    else:
        alerts.clear(pause.ALERT)


def _review_movement() -> None:
    if not (since := backlog.stuck_since()):
        alerts.clear(STUCK)
        return
    alerts.alert(
        STUCK,
        "URLs are due, but none is being sent",
        f"No delivery has moved since {since:%Y-%m-%d %H:%M} UTC. See whether the deliveries worker"
        " runs, and read its log. Restarting it loses nothing.",
        reverse("admin:index"),
    )


def _review_stranded() -> None:
    if not (stranded := backlog.stranded()):
        alerts.clear(STRANDED)
        return
    total = sum(stranded.values())
    causes = "\n".join(
        f"{cause.rstrip('.')} ({count:,} waiting)." for cause, count in stranded.items()
    )
    alerts.alert(
        STRANDED,
        f"{total:,} {'URL waits' if total == 1 else 'URLs wait'} with nowhere to go",
        f"{causes}\n\nSwitch a provider on, or add one that reaches the same engines, and they go"
        " at once. Otherwise each fails, with a refund, after queue_limit_seconds.",
        reverse("admin:providers_provider_changelist"),
    )
