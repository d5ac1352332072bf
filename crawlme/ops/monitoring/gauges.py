"""The metrics that describe the present, and so are read from the database at each scrape."""

from collections.abc import Iterator

from django.utils import timezone
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily as Gauge

from accounts import alerts
from core.jobs import heartbeat
from crawlme.models import AuditSchedule
from crawlme.ops.monitoring import readiness
from submissions.queue import backlog
from submissions.queue.restores import pause


def read() -> Iterator[Metric]:
    yield from _queue()
    yield from _processes()
    yield from _audit()
    yield Gauge("crawlme_open_alerts", "Alerts open in the admin.", alerts.open_alerts().count())


def _queue() -> Iterator[Metric]:
    depth = Gauge("crawlme_queue_urls", "URLs that have not ended.", labels=["status"])
    for status, count in backlog.depth().items():
        depth.add_metric([status], count)
    yield depth
    now = timezone.now()
    age = max(0, (now - (backlog.due_since() or now)).total_seconds())
    yield Gauge("crawlme_queue_age_seconds", "How long the most overdue URL has been due.", age)
    stranded = sum(backlog.stranded().values())
    yield Gauge("crawlme_queue_stranded_urls", "Due URLs that no provider can take.", stranded)
    held = pause.state().held
    yield Gauge("crawlme_deliveries_held", "Whether deliveries are held after a restore.", held)


def _processes() -> Iterator[Metric]:
    seen = Gauge("crawlme_last_seen_timestamp_seconds", "The last heartbeat.", labels=["part"])
    for pulse in heartbeat.pulses():
        seen.add_metric([pulse.name], pulse.seen_at.timestamp() if pulse.seen_at else 0)
    yield seen
    working = Gauge("crawlme_part_up", "Whether /readyz finds this part working.", labels=["part"])
    for part, works in readiness.parts().items():
        working.add_metric([part], works)
    yield working


def _audit() -> Iterator[Metric]:
    schedule = AuditSchedule.objects.first()
    if schedule and schedule.finished_at:
        finished = schedule.finished_at.timestamp()
        yield Gauge("crawlme_audit_timestamp_seconds", "When the last audit ended.", finished)
        yield Gauge("crawlme_audit_breaches", "What the last audit found.", schedule.breaches)
