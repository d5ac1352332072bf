"""How one of the operator's providers is doing, in words for the admin."""

from typing import NamedTuple

from django.utils import timezone

from providers import checks, rests
from providers.models import Cause, Provider
from providers.registry import SANDBOX, kinds


class Health(NamedTuple):
    word: str
    well: bool
    detail: str = ""


def health(provider: Provider) -> Health:
    if provider.kind not in (SANDBOX, *kinds()):
        return Health("Not installed", False, f"No package provides the kind {provider.kind}.")
    if not provider.is_active:
        return Health("Off", True)
    rest = rests.of(rests.Subject(provider.pk)).first()
    if rest and (rest.cause != Cause.QUOTA or rest.until > timezone.now()):
        again = f"Next try from {rest.until:%Y-%m-%d %H:%M:%S} UTC."
        if rest.cause == Cause.FAULTS and rest.strikes < rests.STRIKES:
            return Health("Working", True, f"Its last call failed: {rest.detail}")
        return Health(rest.get_cause_display(), False, f"{rest.detail} {again}".strip())
    if (usage := checks.daily_usage(provider)) and usage.left == 0:
        return Health(Cause.QUOTA.label, False)
    if provider.balance is not None and provider.balance < provider.low_balance:
        return Health("Low balance", False)
    if provider.adapter_class.needs_site and not (provider.for_customers or provider.sites_known):
        return Health("Sites unknown", False, provider.check_message)
    return Health("Working", True)
