from django import template

from accounts import holds
from accounts.models import Account

register = template.Library()


@register.simple_tag
def credits_set_aside(account: Account) -> int:
    return holds.set_aside(account.pk)
