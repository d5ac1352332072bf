from django import template

from accounts.models import EntryKind
from billing import sale

register = template.Library()
register.filter("can_buy", sale.is_open_to)


@register.filter
def entry_kind(kind: str) -> str:
    return EntryKind(kind).label
