"""How a provider, a credential or a site's way to an engine is doing, by its last real answer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from providers.connections import checks
from providers.models import Cause, Cooldown, Credential, LastAnswer, Provider, SiteRefusal
from providers.monitoring.alerting import in_plain_words
from providers.registry import SANDBOX, kinds
from providers.routing import cooldowns, usage_counters

HOSTS_NAMED = 3


class Judgement(NamedTuple):
    word: str
    well: bool
    cause: str = ""
    reason: str = ""  # For the customer.
    cooldown_id: int | None = None


class Health(NamedTuple):
    word: str
    well: bool
    detail: str = ""


def judge(
    holder: Provider | Credential,
    found: Iterable[cooldowns.Cooling],
    now: datetime,
    refusal: SiteRefusal | None = None,
    usage: usage_counters.Usage | None = None,
) -> Judgement:
    """Every page that says whether something works has it from here.

    `found` are the cooldowns that bear on it, which its next good answer lifts.
    """
    found = list(found)
    standing = [cooldown for cooldown in found if cooldown.is_down or cooldown.until > now]
    broken = [cooldown for cooldown in standing if cooldown.cause == Cause.BROKEN]
    if refusal and not broken:
        return _because(Cause.REFUSED, refusal.reason)
    for cooldown in (
        broken or [cooldown for cooldown in standing if cooldown.cause == Cause.REFUSED] or standing
    ):
        return _because(Cause(cooldown.cause), cooldown.reason, cooldown.id)
    if isinstance(holder, Provider) and holder.balance is not None and holder.balance < 1:
        return _because(Cause.BALANCE)
    if holder.last_answer == LastAnswer.FAILED_TEST:
        return Judgement("Test failed", False)
    if usage and usage.left == 0:
        return _because(Cause.QUOTA, "Today's quota is spent.")
    for cooldown in found:
        if cooldown.cause == Cause.FAULTS:
            return Judgement("Last call failed", True, cooldown.cause, cooldown.reason, cooldown.id)
    return Judgement("Working" if holder.last_answer else "No answer yet", True)


def health(provider: Provider) -> Health:
    """In words for the admin."""
    if provider.retired:
        return Health("Retired", True)
    if provider.kind not in (SANDBOX, *kinds()):
        return Health("Not installed", False, f"No package provides the kind {provider.kind}.")
    if not provider.is_active:
        return Health("Off", True, "URLs that need it wait, until it is on again or retired.")
    now, subject = timezone.now(), checks.subject_of(provider)
    own = [cooldown for about, cooldown in cooldowns.read(0, []).items() if about == subject]
    found = judge(provider, own, now, usage=checks.daily_usage(provider))
    if cooldown := Cooldown.objects.filter(pk=found.cooldown_id or 0).first():
        again = f"Next try from {cooldown.until:%Y-%m-%d %H:%M:%S} UTC." * (cooldown.until > now)
        return Health(found.word, found.well, f"{in_plain_words(cooldown.detail)} {again}".strip())
    if not found.well:
        return Health(found.word, False, "" if found.cause else provider.check_message)
    if provider.balance is not None and provider.balance < provider.low_balance:
        return Health("Low balance", False, f"It pays for {provider.balance:,.0f} more URLs.")
    if provider.adapter_class.needs_site and not (provider.for_customers or provider.sites_known):
        return Health("Sites unknown", False, provider.check_message)
    return Health(found.word, True)


def of_credentials(credentials: Sequence[Credential]) -> list[Health]:
    """One account's, in words for their owner."""
    if not credentials:
        return []
    now, cooling = timezone.now(), cooldowns.read(credentials[0].account_id, [])
    refusals: dict[int, list[SiteRefusal]] = defaultdict(list)
    for refusal in SiteRefusal.objects.filter(credential__in=[c.pk for c in credentials]):
        refusals[refusal.credential].append(refusal)
    return [
        _of_credential(c, cooling.get(checks.subject_of(c)), refusals[c.pk], now)
        for c in credentials
    ]


def _of_credential(
    credential: Credential,
    cooldown: cooldowns.Cooling | None,
    refusals: list[SiteRefusal],
    now: datetime,
) -> Health:
    found = judge(credential, [cooldown] if cooldown else [], now, next(iter(refusals), None))
    if found.cause == Cause.BROKEN:
        return Health("Refused", False, "Replace it, or test it again.")
    if found.cause == Cause.REFUSED:
        hosts = sorted({refusal.host for refusal in refusals})
        more = f" and {len(hosts) - HOSTS_NAMED:,} more" * (len(hosts) > HOSTS_NAMED)
        return Health(found.word, False, f"{', '.join(hosts[:HOSTS_NAMED])}{more}: {found.reason}")
    if found.cause == Cause.QUOTA or found.well:
        return Health("Works", True)
    return Health(found.word, False, found.reason or credential.check_message)


def _because(cause: Cause, reason: str = "", cooldown_id: int | None = None) -> Judgement:
    return Judgement(cause.label, False, cause, reason, cooldown_id)
