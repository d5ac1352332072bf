"""Filters that every template has."""

import re
from datetime import UTC, datetime, timedelta
from math import ceil

from django import template
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe

from core.db import sql
from core.money import format_credits
from providers import engines

register = template.Library()


@register.filter
def credits(hundredths: int | None) -> str:
    return "–" if hundredths is None else format_credits(hundredths).removesuffix(".00")


@register.filter
def credit_span(span: tuple[int, int]) -> str:
    return " to ".join(map(credits, dict.fromkeys(span)))


@register.filter
def signed_credits(hundredths: int) -> str:
    sign = "+" if hundredths > 0 else "−" if hundredths else ""
    return sign + credits(abs(hundredths))


@register.filter
def number(value: int | None) -> str:
    return f"{value or 0:,}"


@register.filter
def moment(value: datetime | str | None) -> str:
    """`3 Jan 2027, 15:04`, in UTC."""
    if not value:
        return "–"
    when = sql.aware(value).astimezone(UTC)
    return _time(when, f"{when.day} {when:%b %Y, %H:%M}")


@register.filter
def ago(value: datetime | str | None) -> str:
    """`5 minutes ago` or `in 2 hours`."""
    if not value:
        return "never"
    when, now = sql.aware(value).astimezone(UTC), timezone.now()
    if abs((now - when).total_seconds()) < 60:
        return _time(when, "just now" if when <= now else "in a moment")
    span = _span(abs(when - now))
    return _time(when, f"{span} ago" if when < now else f"in {span}")


@register.filter
def pace(daily_rate: float) -> str:
    if daily_rate < 1:
        return f"A URL about every {round(1 / daily_rate, 1):g} days"
    most = ceil(daily_rate)
    return f"{'' if most == daily_rate else 'Up to '}{most:,} URL{'' if most == 1 else 's'} a day"


register.filter("engines", engines.in_words)


@register.filter
def prose(text: str) -> str:
    """Text in which `backticks` mark code."""
    return mark_safe(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))


def _span(length: timedelta) -> str:
    """To the nearest unit, and in none so large that 13 days would pass for a week."""
    minutes = length / timedelta(minutes=1)
    unit, size = (
        ("minute", 1) if minutes < 90 else ("hour", 60) if minutes < 2880 else ("day", 1440)
    )
    count = round(minutes / size)
    return f"{count:,}\xa0{unit}{'' if count == 1 else 's'}"


def _time(when: datetime, text: str) -> str:
    exact = f"{when:%Y-%m-%d %H:%M:%S}"
    return format_html('<time datetime="{}Z" title="{} UTC">{}</time>', exact, exact, text)
