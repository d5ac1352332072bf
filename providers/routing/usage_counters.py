"""Daily quotas and calls a minute, counted in the database so that they hold across workers.

Inside a transaction, `hold_…` locks the count that it reads. Lock a rate before a quota.
"""

import math
from datetime import UTC, datetime
from typing import NamedTuple

import orjson
from django.db import transaction

from core.db import sql

# A call is counted at its claim, and reaches the provider a little later.
WINDOW_SECONDS = 61


class Usage(NamedTuple):
    used: int
    limit: int | None

    @property
    def left(self) -> int | None:
        return None if self.limit is None else max(0, self.limit - self.used)


def usage(key: str, limit: int | None, now: datetime) -> Usage:
    statement = "SELECT used, reported FROM providers_quota WHERE key = %s AND resets_at > %s"
    used, reported = sql.fetch_one(statement, [key, now]) or (0, None)
    return Usage(used, min((n for n in (limit, reported) if n is not None), default=None))


def hold_quota(key: str, limit: int | None, now: datetime, resets_at: datetime) -> Usage:
    """Start a new day's count if the last has ended."""
    sql.execute(
        "INSERT INTO providers_quota AS quota (key, used, resets_at) VALUES (%s, 0, %s)"
        " ON CONFLICT (key) DO UPDATE SET used = 0, reported = NULL, resets_at = excluded.resets_at"
        " WHERE quota.resets_at <= %s",
        [key, resets_at, now],
    )
    return usage(key, limit, now)


def use_quota(key: str, count: int, resets_at: datetime) -> None:
    """A negative count gives quota back, but never to a later day than it came from."""
    sql.execute(
        f"UPDATE providers_quota SET used = {sql.GREATEST}(0, used + %s)"
        " WHERE key = %s AND resets_at = %s",
        [count, key, resets_at],
    )


@transaction.atomic
def report_quota(key: str, left: int, now: datetime, resets_at: datetime) -> None:
    hold_quota(key, None, now, resets_at)
    statement = "UPDATE providers_quota SET reported = used + %s WHERE key = %s"
    sql.execute(statement, [min(left, 10**9), key])


def hold_rate(key: str, limit: int, now: datetime) -> int | datetime:
    """How many more calls fit in the minute or, if none, when the next will."""
    calls = _hold_calls(key, now)
    if (room := limit - sum(count for _, count in calls)) > 0:
        return room
    return datetime.fromtimestamp(calls[0][0] + WINDOW_SECONDS, UTC)


def use_rate(key: str, count: int, now: datetime) -> None:
    calls, second = _hold_calls(key, now), math.ceil(now.timestamp())
    if calls and calls[-1][0] >= second:
        calls[-1][1] += count
    else:
        calls.append([second, count])
    statement = "UPDATE providers_rate SET calls = %s WHERE key = %s"
    sql.execute(statement, [orjson.dumps(calls).decode(), key])


def _hold_calls(key: str, now: datetime) -> list[list[int]]:
    statement = f"SELECT calls FROM providers_rate WHERE key = %s {sql.LOCK}"
    while not (row := sql.fetch_one(statement, [key])):
        sql.execute("INSERT INTO providers_rate VALUES (%s, '[]') ON CONFLICT DO NOTHING", [key])
    return [call for call in orjson.loads(row[0]) if call[0] + WINDOW_SECONDS > now.timestamp()]
