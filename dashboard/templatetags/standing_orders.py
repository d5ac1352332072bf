from collections.abc import Iterable
from typing import Any

from django import template

from dashboard.watches.forms import interval_label
from sites.models import Site
from watches import incidents, monitoring, site_api
from watches.models import Incident, Watch
from watches.queue import jumps

register = template.Library()


@register.simple_tag
def monitoring_of(site: Site) -> dict[str, Any]:
    watch = monitoring.of(site)
    return {
        "watch": watch,
        "interval": interval_label(watch.interval_minutes),
        "spent": site_api.spent(watch),
        "troubles": site_api.troubles(watch),
    }


@register.simple_tag
def incidents_on(rows: Iterable[Any]) -> list[Incident]:
    """For a table whose rows have their sites' ids."""
    return list(incidents.on_monitored([row.id for row in rows]))


@register.simple_tag
def jump_of(watch: Watch) -> Incident | None:
    return jumps.asked(watch)


@register.filter
def other_reason(watch: Watch) -> str:
    """Why URLs are held, less what has a notice of its own."""
    if not watch.held or watch.held_reason == watch.send_error:
        return ""
    jump = jumps.asked(watch)
    return watch.held_reason.removeprefix(jumps.in_words(jump) if jump else "").strip()
