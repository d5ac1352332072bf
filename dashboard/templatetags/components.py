"""The design system's tags, which every template has. docs/dashboard-code.md lists them."""

import json
from collections.abc import Sequence
from typing import Any

from django import template
from django.forms import BaseForm, BoundField
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import capfirst

from accounts.models import Account
from accounts.people import members
from core.db.paging import Page
from dashboard.shared import charts, icons, navigation
from dashboard.shared.access import may_use

register = template.Library()

TONES = {
    "good": "success completed complete done active delivered verified indexed on",
    "bad": "failed error suspended disabled broken",
    "warn": "partial paused stopped sandbox retrying unverified",
    "busy": "processing running stopping reading",
}
TONE_OF = {status: tone for tone, statuses in TONES.items() for status in statuses.split()}
NOTICE_ICONS = {"good": "check", "bad": "alert", "warn": "alert"}


@register.simple_tag
def icon(name: str) -> str:
    shape = '<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="{}"/></svg>'
    return format_html(shape, icons.PATHS[name])


@register.simple_tag
def badge(status: str, tone: str = "") -> str:
    word = str(status).lower()
    label = capfirst((word if str(status).isupper() else str(status)).replace("_", " "))
    return format_html('<span class="badge {}">{}</span>', tone or TONE_OF.get(word, ""), label)


@register.simple_tag
def stat(label: str, value: object, hint: str = "") -> str:
    shape = '<div class="stat"><dt>{}</dt><dd class="stat-value">{}</dd><dd>{}</dd></div>'
    return format_html(shape, label, value, hint)


@register.simple_block_tag
def notice(content: str, tone: str = "") -> str:
    shape = '<div class="notice {}">{}<div>{}</div></div>'
    return format_html(shape, tone, icon(NOTICE_ICONS.get(tone, "info")), content)


@register.simple_block_tag
def empty(content: str, icon_name: str, title: str) -> str:
    shape = '<div class="empty"><span class="tile">{}</span><h2>{}</h2>{}</div>'
    return format_html(shape, icon(icon_name), title, content)


@register.simple_block_tag
def table(content: str, label: str) -> str:
    """A wide table scrolls by itself, by keyboard too."""
    shape = '<div class="table" role="region" tabindex="0" aria-label="{}"><table>{}</table></div>'
    return format_html(shape, label, content)


@register.simple_tag
def copy_button(text: str, label: str = "Copy") -> str:
    shape = (
        '<button type="button" class="button small" data-copy="{}">'
        '{}<span aria-live="polite">{}</span></button>'
    )
    return format_html(shape, text, icon("copy"), label)


@register.simple_tag
def snippet(text: str) -> str:
    shape = '<div class="snippet"><pre><code>{}</code></pre>{}</div>'
    return format_html(shape, text, copy_button(text))


@register.inclusion_tag("dashboard/components/post_button.html", takes_context=True)
def post_button(
    context: template.Context, label: str, route: str, *args: object, **looks: str
) -> dict[str, Any]:
    """`looks` are `kind` (the button's classes), `symbol` (an icon) and `confirm` (a question)."""
    return {"label": label, "url": reverse(route, args=args), **looks}


@register.filter
def addresses(account: Account) -> str:
    return ", ".join(members.addresses(account))


@register.filter
def as_json(value: object) -> str:
    return json.dumps(value)


@register.inclusion_tag("dashboard/components/field.html")
def field(bound: BoundField) -> dict[str, Any]:
    return {"field": bound}


@register.inclusion_tag("dashboard/components/fields.html")
def fields(form: BaseForm) -> dict[str, Any]:
    return {"form": form}


@register.inclusion_tag("dashboard/components/progress.html")
def progress(total: int, good: int = 0, bad: int = 0, other: int = 0) -> dict[str, Any]:
    pieces = charts.stack([("good", good), ("bad", bad), ("other", other)], total)
    return {"total": total, "done": good + bad + other, "pieces": pieces}


@register.inclusion_tag("dashboard/components/chart.html")
def chart(title: str, labels: Sequence[str], series: Sequence[charts.Series]) -> dict[str, Any]:
    return {"title": title, **charts.columns(labels, series)}


@register.inclusion_tag("dashboard/components/pager.html", takes_context=True)
def pager(context: template.Context, page: Page[Any]) -> dict[str, Any]:
    return {"page": page, "query": context["request"].GET}


@register.inclusion_tag("dashboard/components/export_buttons.html", takes_context=True)
def export_buttons(context: template.Context, kind: str = "") -> dict[str, Any]:
    return {"kind": kind, "query": context["request"].GET}


@register.inclusion_tag("dashboard/components/navigation.html", takes_context=True)
def sidebar_links(context: template.Context) -> dict[str, Any]:
    request = context["request"]
    sections = {
        title: [
            (entry, url)
            for entry in entries
            if (
                entry.role is None or (entry.role == request.account.role and request.user.is_staff)
            )
            and (entry.suits is None or entry.suits(request.account))
            and may_use(request, url := reverse(entry.route))
        ]
        for title, entries in navigation.SECTIONS.items()
    }
    urls = [url for links in sections.values() for _, url in links]
    above = [url for url in urls if f"{request.path}/".startswith(f"{url}/")]
    return {"sections": sections.items(), "current": max(above, key=len, default="")}
