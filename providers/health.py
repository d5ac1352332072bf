"""How a provider, a credential or a site's way to an engine is doing, by its last real answer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from providers import checks, meters, rests
from providers.alerting import in_plain_words
from providers.models import Cause, Credential, LastAnswer, Provider, Rest, SiteRefusal
from providers.registry import SANDBOX, kinds

HOSTS_NAMED = 3


class Judgement(NamedTuple):
    word: str
    well: bool
    cause: str = ""
    reason: str = ""  # For the customer.
    rest_id: int | None = None


class Health(NamedTuple):
    word: str
    well: bool
    detail: str = ""


def judge(
    holder: Provider | Credential,
    found: Iterable[rests.Resting],
    now: datetime,
    refusal: SiteRefusal | None = None,
    usage: meters.Usage | None = None,
) -> Judgement:
    """Every page that says whether something works has it from here.

    `found` are the rests that bear on it, which its next good answer lifts.
    """
    found = list(found)
    standing = [rest for rest in found if rest.is_down or rest.until > now]
    broken = [rest for rest in standing if rest.cause == Cause.BROKEN]
    if refusal and not broken:
        return _because(Cause.REFUSED, refusal.reason)
    for rest in broken or [rest for rest in standing if rest.cause == Cause.REFUSED] or standing:
        return _because(Cause(rest.cause), rest.reason, rest.id)
    if isinstance(holder, Provider) and holder.balance is not None and holder.balance < 1:
        return _because(Cause.BALANCE)
    if holder.last_answer == LastAnswer.FAILED_TEST:
        return Judgement("Test failed", False)
    if usage and usage.left == 0:
        return _because(Cause.QUOTA, "Today's quota is spent.")
    for rest in found:
        if rest.cause == Cause.FAULTS:
            return Judgement("Last call failed", True, rest.cause, rest.reason, rest.id)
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
    own = [rest for about, rest in rests.read(0, []).items() if about == subject]
    found = judge(provider, own, now, usage=checks.daily_usage(provider))
    if rest := Rest.objects.filter(pk=found.rest_id or 0).first():
        again = f"Next try from {rest.until:%Y-%m-%d %H:%M:%S} UTC." * (rest.until > now)
        return Health(found.word, found.well, f"{in_plain_words(rest.detail)} {again}".strip())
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
    now, resting = timezone.now(), rests.read(credentials[0].account_id, [])
    refusals: dict[int, list[SiteRefusal]] = defaultdict(list)
    for refusal in SiteRefusal.objects.filter(credential__in=[c.pk for c in credentials]):
        refusals[refusal.credential].append(refusal)
    return [
        _of_credential(c, resting.get(checks.subject_of(c)), refusals[c.pk], now)
        for c in credentials
    ]


def _of_credential(
    credential: Credential, rest: rests.Resting | None, refusals: list[SiteRefusal], now: datetime
) -> Health:
    found = judge(credential, [rest] if rest else [], now, next(iter(refusals), None))
    if found.cause == Cause.BROKEN:
        return Health("Refused", False, "Replace it, or test it again.")
    if found.cause == Cause.REFUSED:
        hosts = sorted({refusal.host for refusal in refusals})
        more = f" and {len(hosts) - HOSTS_NAMED:,} more" * (len(hosts) > HOSTS_NAMED)
        return Health(found.word, False, f"{', '.join(hosts[:HOSTS_NAMED])}{more}: {found.reason}")
    if found.cause == Cause.QUOTA or found.well:
        return Health("Works", True)
    return Health(found.word, False, found.reason or credential.check_message)


def _because(cause: Cause, reason: str = "", rest_id: int | None = None) -> Judgement:
    return Judgement(cause.label, False, cause, reason, rest_id)
