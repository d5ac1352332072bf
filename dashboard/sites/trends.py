"""A site's counts over time, laid out for its charts."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import dropwhile
from typing import Any

from django.utils import timezone

from dashboard.shared.charts import Series
from sites import diagnosis
from sites.diagnosis import Day

SPANS = {"30": "30 days", "90": "90 days", "365": "A year"}
USUAL_SPAN = "90"
FEWEST_DAYS, MOST_COLUMNS = 30, 90


def of_site(host_id: int, span: str) -> dict[str, Any]:
    span, today = span if span in SPANS else USUAL_SPAN, timezone.now().date()
    every = diagnosis.days(host_id, today - timedelta(int(span) - 1), today)
    with_pages = list(dropwhile(lambda day: not day.counts.total, every))
    days = every[-max(FEWEST_DAYS, len(with_pages)) :]
    shown = days if len(days) <= MOST_COLUMNS else days[::-7][::-1]
    return {"span": span, "spans": SPANS.items(), "line": _share_line(days), **columns(shown)}


def columns(days: Sequence[Day]) -> dict[str, Any]:
    """Every page is in exactly one series."""
    counts = [day.counts for day in days]
    series = [
        ("Indexed", "good", [c.indexable_indexed for c in counts]),
        ("Not indexed", "warn", [c.indexable_not_indexed for c in counts]),
        ("Status unknown", "other", [c.indexable_unknown for c in counts]),
        ("Not indexable", "bad", [c.total - c.indexable for c in counts]),
    ]
    return {
        "labels": [f"{day.day} {day:%b}" for day, _ in days],
        "series": [Series(*one, is_level=True) for one in series],
    }


def _share_line(days: Sequence[Day]) -> dict[str, Any] | None:
    """In a box of 100 by 100, whose height runs from 0 to 100%."""
    known = [(day, share) for day, counts in days if (share := diagnosis.share(counts)) is not None]
    if len(known) < 2:
        return None
    (first, first_share), last = known[0], known[-1][0]
    points = (f"{100 * (day - first) / (last - first):.1f},{100 - at:.1f}" for day, at in known)
    return {"points": " ".join(points), "since": first, "from": first_share}
