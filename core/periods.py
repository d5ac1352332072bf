"""The periods that spending caps renew by. They follow the calendar in UTC, from Monday on."""

from datetime import UTC, date, datetime, time, timedelta

from django.utils import timezone


def start(period: str) -> datetime:
    """Of the present `day`, `week` or `month`."""
    today = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    if period == "month":
        return today.replace(day=1)
    return today - timedelta(today.weekday() if period == "week" else 0)


def end(period: str) -> datetime:
    if period == "month":
        return (start(period) + timedelta(31)).replace(day=1)
    return start(period) + timedelta(7 if period == "week" else 1)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def month_after(day: date) -> date:
    return (day.replace(day=1) + timedelta(31)).replace(day=1)


def month_before(day: date) -> date:
    return (day.replace(day=1) - timedelta(1)).replace(day=1)
