"""The admins' alerts about a provider: what happened, what it means for URLs, and what to do."""

import re

from django.urls import reverse
from django.utils.html import strip_tags

from accounts import alerts
from providers.models import Cause, Provider

LOW_BALANCE, LOW_QUOTA = "low-balance", "low-quota"
MEANWHILE = "Its URLs wait, unless another provider reaches the same search engines."
# What happened, and what to do.
WORDS: dict[str, tuple[str, str]] = {
    Cause.BROKEN: ("It refuses its credential.", "Give it a valid one on its page."),
    Cause.BALANCE: (
        "Its balance does not pay for the URLs that wait.",
        "Top it up, then press Test now on its page.",
    ),
    Cause.FAULTS: (
        "Several calls in a row have failed.",
        "It is tried again by itself. If this lasts, check its endpoint and ask its support.",
    ),
}
OTHERWISE = ("It takes no URLs for now.", "It is tried again by itself.")
_BODY = re.compile(r"(HTTP \d{3}) ([{\[<].*)")
# An answer is stored cut short, so it may be no whole JSON.
_MESSAGE = re.compile(
    r'"(?:message|error_message|error_description|detail|error)"\s*:\s*"((?:[^"\\]|\\.)+)',
    re.IGNORECASE,
)


def provider_down(provider_id: int, cause: Cause, detail: str, more: str = "") -> None:
    """`detail` is the provider's answer, and `more` anything else that the admins should know."""
    provider = Provider.objects.only("name").get(pk=provider_id)
    happened, remedy = WORDS.get(cause, OTHERWISE)
    answer = detail and f"\n\nIts last answer: {in_plain_words(detail)}"
    message = " ".join(filter(None, (happened, more, MEANWHILE, remedy))) + answer
    raise_about(provider, cause.value, cause.label.lower(), message)


def raise_about(provider: Provider, topic: str, subject: str, message: str) -> None:
    page = reverse("admin:providers_provider_change", args=[provider.pk])
    alerts.alert(_key(provider.pk, topic), f"{provider}: {subject}", message, page)


def clear(provider_id: int, *topics: str) -> None:
    alerts.clear(*(_key(provider_id, topic) for topic in topics))


def clear_all(provider_id: int) -> None:
    clear(provider_id, *Cause.values, LOW_BALANCE, LOW_QUOTA)


def in_plain_words(text: str) -> str:
    """The text, with the JSON or HTML of a quoted answer cut down to what it says."""

    def said(found: re.Match[str]) -> str:
        status, body = found.groups()
        if body.startswith("<"):
            words = " ".join(strip_tags(body.replace("<", " <")).partition("<")[0].split())[:100]
        else:
            words = message[1].replace('\\"', '"') if (message := _MESSAGE.search(body)) else ""
        return f"{status}, “{words}”." if words else f"{status}."

    return _BODY.sub(said, text)


def _key(provider_id: int, topic: str) -> str:
    return f"provider:{provider_id}:{topic}"
