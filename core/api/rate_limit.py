"""A sliding 60-second window: in Redis where there is one, else in this process."""

import hashlib
import logging
import math
import threading
import time
from functools import cache
from typing import Any, NamedTuple

import hiredis
import redis
from django.conf import settings
from limits.storage import MemoryStorage
from prometheus_client import Counter
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

logger = logging.getLogger(__name__)

WINDOW_SECONDS = 60
REDIS_TIMEOUT_SECONDS = 0.1
REDIS_COOLDOWN_SECONDS = 2

REDIS_FAULTS = Counter("crawlme_rate_limit_faults", "Rate checks that could not reach Redis.")

# The list holds the times of the window's requests, newest first. `limits` would take two round
# trips to count and to read, which is a fifth of a short request.
_SCRIPT = """
local times, now = KEYS[1], ARGV[1]
local limit, window, cost = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
while tonumber(redis.call('lindex', times, -1) or now) < now - window do
    redis.call('rpop', times)
end
local used = math.min(redis.call('llen', times), limit)
local allowed = used + cost <= limit
if allowed and cost > 0 then
    for _ = 1, cost do used = redis.call('lpush', times, now) end
    redis.call('expire', times, window)
end
return {allowed and 1 or 0, redis.call('lindex', times, used - 1) or now, used}
"""
_SCRIPT_NAME = hashlib.sha1(_SCRIPT.encode()).hexdigest()

_idle_links: list[Any] = []
_memory_lock = threading.Lock()
_redis_cools_until = 0.0


class Allowance(NamedTuple):
    allowed: bool
    limit: int
    remaining: int
    reset_at: float

    @property
    def retry_after(self) -> int:
        return min(WINDOW_SECONDS, max(1, math.ceil(self.reset_at - time.time())))

    @property
    def headers(self) -> dict[str, str]:
        return {
            "X-RateLimit-Limit": str(self.limit),
            "X-RateLimit-Remaining": str(self.remaining),
            "X-RateLimit-Reset": str(math.ceil(self.reset_at)),
        }


def hit(key: str, limit: int, cost: int = 1) -> Allowance:
    """Count a request, unless it is over the limit. A cost of 0 only looks."""
    allowed, oldest, used = _in_redis(key, limit, cost) or _in_memory(key, limit, cost)
    return Allowance(bool(allowed), limit, max(0, limit - used), float(oldest) + WINDOW_SECONDS)


def _in_redis(key: str, limit: int, cost: int) -> Any:
    global _redis_cools_until
    if not settings.REDIS_URL or time.monotonic() < _redis_cools_until:
        return None
    try:
        return _run_script(f"crawlme:rate:{key}", time.time(), limit, WINDOW_SECONDS, cost)
    except redis.RedisError as error:
        _redis_cools_until = time.monotonic() + REDIS_COOLDOWN_SECONDS
        REDIS_FAULTS.inc()
        logger.warning("Redis failed, so this process counts requests alone for now: %s", error)
        return None


def _run_script(*arguments: str | float) -> Any:
    """On a bare connection: the client's bookkeeping costs more than the round trip."""
    try:
        link = _idle_links.pop()
    except IndexError:
        link = redis_client().connection_pool.make_connection()
    try:
        try:
            return _exchange(link, "EVALSHA", _SCRIPT_NAME, 1, *arguments)
        except (NoScriptError, redis.ConnectionError):  # Redis is new, or closed an idle link.
            return _exchange(link, "EVAL", _SCRIPT, 1, *arguments)
    finally:
        _idle_links.append(link)  # After a fault it has disconnected itself, and will reconnect.


def _exchange(link: Any, *command: Any) -> Any:
    link.send_packed_command([hiredis.pack_command(command)], check_health=False)
    return link.read_response()


def _in_memory(key: str, limit: int, cost: int) -> tuple[bool, float, int]:
    with _memory_lock:
        allowed = memory().acquire_entry(key, limit, WINDOW_SECONDS, cost)
        oldest, used = memory().get_moving_window(key, limit, WINDOW_SECONDS)
    return allowed, oldest if used else time.time(), used


@cache
def memory() -> MemoryStorage:
    return MemoryStorage()


@cache
def redis_client() -> redis.Redis:
    return redis.Redis.from_url(
        settings.REDIS_URL,
        socket_timeout=REDIS_TIMEOUT_SECONDS,
        socket_connect_timeout=REDIS_TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 0),
    )
