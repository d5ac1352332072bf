"""Tags for a site's pages and their history."""

from collections.abc import Mapping
from typing import Any

from django import template
from django.urls import reverse
from django.utils.text import capfirst

from dashboard.shared import charts
from dashboard.shared.access import may_use
from sites import diagnosis
from sites.history import Entry
from sites.models import Happening, IndexCounts, Site
from sites.verdicts import HOLDING, Cause

register = template.Library()

TONES = {
    "good": (Happening.GAINED, Happening.INDEXED, Happening.FIXED),
    "bad": (Happening.LOST, Happening.SPOILED, Happening.UNINDEXABLE, Happening.GONE),
    "warn": (Happening.NOT_INDEXED,),
    "busy": (Happening.SENT, Happening.REMOVAL_SENT),
}
_PLACE_IN_LIST = ("before", "after")


@register.filter
def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:g}%"


@register.filter
def share(counts: IndexCounts) -> str:
    return percent(diagnosis.share(counts))


@register.filter
def unindexable(counts: IndexCounts) -> int:
    return counts.total - counts.indexable


@register.filter
def cause_tone(cause: str) -> str:
    return "bad" if cause in HOLDING else "other" if cause == Cause.UNCHECKED else "warn"


@register.filter
def told(entry: Entry) -> dict[str, str]:
    """An entry of a page's history, in words."""
    detail = capfirst(entry.detail)
    if entry.kind == Happening.FIXED:
        detail = f"Before: {Cause(entry.cause).label.lower()}"
    elif entry.kind in (Happening.SENT, Happening.REMOVAL_SENT) and entry.detail:
        detail = f"To {entry.detail}"
    tone = next((tone for tone, kinds in TONES.items() if entry.kind in kinds), "other")
    return {"label": Happening(entry.kind).label, "detail": detail, "tone": tone}


@register.simple_tag
def pages_url(site: Site, filters: Mapping[str, str]) -> str:
    return reverse("site-pages", args=[site.pk], query=dict(filters))


@register.inclusion_tag("dashboard/sites/bar.html")
def coverage_bar(counts: IndexCounts) -> dict[str, Any]:
    """Of the indexable pages whose status is known."""
    parts = [("good", counts.indexable_indexed), ("warn", counts.indexable_not_indexed)]
    return {"pieces": charts.stack(parts, sum(pages for _, pages in parts))}


@register.inclusion_tag("dashboard/sites/list_actions.html", takes_context=True)
def list_actions(context: template.Context, kind: str = "") -> dict[str, Any]:
    """Inspect or submit all that the page's `query` names."""
    query = {name: v for name, v in context["query"].items() if name not in _PLACE_IN_LIST}
    urls = {}
    for name in ("inspect", "submit"):
        route, args = f"site-{name}", [context["site"].pk]
        if may_use(context["request"], reverse(route, args=args)):
            urls[name] = reverse(route, args=args, query=query)
    return {"kind": kind, "one": "page" in query, **urls}
