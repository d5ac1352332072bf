from collections.abc import Iterable

from django import template

from providers.models import Credential
from providers.monitoring.health import Health, of_credentials

register = template.Library()


@register.filter
def with_health(credentials: Iterable[Credential]) -> list[tuple[Credential, Health]]:
    listed = list(credentials)
    return list(zip(listed, of_credentials(listed), strict=True))
