"""Columns for tables whose size counts."""

from datetime import UTC, datetime
from typing import Any

from django.db import models


class SecondsField(models.Field[datetime | None, datetime | None]):
    """A time, stored as whole seconds since 1970. SQLite would spend 26 bytes on it as text."""

    def get_internal_type(self) -> str:
        return "BigIntegerField"

    def from_db_value(self, value: int | None, *_: Any) -> datetime | None:
        return from_seconds(value)

    def get_prep_value(self, value: Any) -> Any:
        return to_seconds(value) if isinstance(value, datetime) else value


def to_seconds(moment: datetime | None) -> int | None:
    return None if moment is None else int(moment.timestamp())


def from_seconds(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
