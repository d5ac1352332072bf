"""When beat, and a worker of each queue, were last seen.

A worker is seen when it runs a task that beat sent, so a silent beat or broker silences them all.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from core.db import sql
from core.jobs.tasks import Queue
from core.models import Heartbeat

INTERVAL_SECONDS = 15
SILENT_AFTER = timedelta(seconds=90)

BEAT = "beat"
NAMES = (*(queue.value for queue in Queue), BEAT)


class Pulse(NamedTuple):
    name: str
    seen_at: datetime | None

    @property
    def label(self) -> str:
        return "Beat" if self.name == BEAT else f"{self.name.capitalize()} worker"

    @property
    def alive(self) -> bool:
        return self.seen_at is not None and timezone.now() - self.seen_at < SILENT_AFTER


def record(name: str) -> None:
    sql.execute(
        "INSERT INTO core_heartbeat (name, seen_at) VALUES (%s, %s)"
        " ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at",
        [name, timezone.now()],
    )


def pulses() -> list[Pulse]:
    seen = dict(Heartbeat.objects.values_list("name", "seen_at"))
    return [Pulse(name, seen.get(name)) for name in NAMES]
