"""Which parts of the installation are working."""

import redis
from django.conf import settings
from django.db import DatabaseError

from core.api import rate_limit
from core.jobs import heartbeat
from submissions.queue import backlog


def parts() -> dict[str, bool]:
    try:
        found = {"database": True} | {pulse.name: pulse.alive for pulse in heartbeat.pulses()}
        found["queue"] = backlog.stuck_since() is None
    except DatabaseError:
        found = {"database": False}
    return found | ({"redis": _redis_answers()} if settings.REDIS_URL else {})


def _redis_answers() -> bool:
    try:
        return bool(rate_limit.redis_client().ping())
    except redis.RedisError:
        return False
