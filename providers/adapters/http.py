"""What adapters for HTTP providers share: the call, its reply, and the usual outcomes."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any, TypeGuard
from urllib.parse import quote, quote_plus

import orjson
from django.utils import timezone

from core.http import outbound
from core.http.headers import retry_after
from core.urls import InvalidUrl, normalize, trim
from providers.adapter import (
    Adapter,
    CoveredSite,
    CredentialCheck,
    Outcome,
    Scope,
    Setting,
    Verdict,
)

API_KEY = Setting("api_key", "API key", secret=True, required=True)
DONE = Outcome(Verdict.DONE)
ACCEPTED = Outcome(Verdict.ACCEPTED)
UNAVAILABLE = "The indexing provider could not take the URL."
UNCONFIRMED = "The indexing provider has not confirmed that it has the URL."
BUSY = "The indexing provider asked us to slow down."
REFUSED = "The indexing provider refused the URL."
BAD_CREDENTIAL = "The credential for the indexing provider was refused."
SITE_REFUSED = "The indexing provider takes no URLs of this site."
NOT_OWNER = "The credential is not a verified owner of this site. Verify it with the search engine."
NO_QUOTA = "Today's quota at the indexing provider is used up."
NO_CAPACITY = "The indexing provider is taking no more URLs for now."
LEFT_OVER = Outcome(Verdict.RETRY, UNAVAILABLE, "Too many for one call.", untried=True)
CHECK_SECONDS = 15
LONGEST_WAIT = 86400
DETAIL_LENGTH = 300
REDACTED = "[secret]"


class Stop(Exception):
    """A step failed, and its outcome stands for the work that depended on it."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome


@dataclass(frozen=True)
class Response:
    """A provider's reply. Status 0 means that none came."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    detail: str  # The start of it, for the operator, with the secrets taken out.
    sent: bool = True  # False if the provider certainly never saw the request.

    @cached_property
    def json(self) -> dict[str, Any]:
        """Empty unless the body is a whole JSON object."""
        with suppress(orjson.JSONDecodeError):
            if isinstance(value := orjson.loads(self.body), dict):
                return value
        return {}

    def at(self, *path: str) -> Any:
        return dig(self.json, *path)

    def records(self, *path: str) -> list[dict[str, Any]] | None:
        """The list of objects at a path of a 200 reply, or None if it holds anything else."""
        value = self.at(*path)
        whole = isinstance(value, list) and all(isinstance(item, dict) for item in value)
        return value if whole and self.status == 200 else None

    @property
    def turned_away(self) -> bool:
        """Whether the request certainly did nothing. After a 5xx it may have."""
        refused = 400 <= self.status < 500 and self.status != 408
        return refused or self.status in (301, 307, 308) or not self.sent

    @property
    def retry_at(self) -> datetime | None:
        seconds = retry_after(self.headers, LONGEST_WAIT)
        return after(seconds) if seconds else None

    def outcome(
        self,
        verdict: Verdict,
        reason: str,
        scope: Scope = Scope.URL,
        until: datetime | None = None,
    ) -> Outcome:
        return Outcome(verdict, reason, self.detail, until or self.retry_at, scope)

    def fault(self) -> Outcome:
        """For a failed call that is safe to make again."""
        return self.outcome(Verdict.RETRY, UNAVAILABLE, self._at_fault)

    def busy(self, scope: Scope = Scope.CREDENTIAL, seconds: float | None = None) -> Outcome:
        until = self.retry_at or (after(seconds) if seconds else None)
        return Outcome(Verdict.RETRY, BUSY, self.detail, until, scope, untried=True, throttled=True)

    def bad_credential(self, advice: str = "") -> Outcome:
        outcome = self.outcome(Verdict.CREDENTIAL_BROKEN, BAD_CREDENTIAL, Scope.CREDENTIAL)
        return replace(outcome, advice=advice)

    def not_owner(self, verdict: Verdict, scope: Scope) -> Outcome:
        return replace(self.outcome(verdict, SITE_REFUSED, scope), advice=NOT_OWNER)

    def no_balance(self) -> Outcome:
        return self.outcome(Verdict.QUOTA_SPENT, NO_CAPACITY, Scope.CREDENTIAL)

    def doubt(self) -> Outcome:
        """For a failed call that leaves open whether the provider has the URLs."""
        outcome = self.outcome(Verdict.UNKNOWN, UNCONFIRMED, self._at_fault)
        return replace(outcome, throttled=self.status == 429)

    @property
    def _at_fault(self) -> Scope:
        """What one customer's credential is refused must not pause the provider for everyone."""
        return Scope.CREDENTIAL if 400 <= self.status < 500 else Scope.PROVIDER


class HttpAdapter(Adapter):
    @property
    def api_key(self) -> str:
        return trim(str(self.config.get("api_key", "")))

    def check(self) -> CredentialCheck:
        if not (self.api_key.isascii() and self.api_key.isprintable()):
            return CredentialCheck(False, "The key holds a character that no key has.")
        try:
            return self.probe(time.monotonic() + CHECK_SECONDS)
        except Stop as stop:
            outcome = stop.outcome
            refused = outcome.verdict is Verdict.CREDENTIAL_BROKEN
            message = outcome.advice or f"{self.label} refused the credential."
            message = message if refused else f"{self.label} gave no clear answer."
            return CredentialCheck(False, f"{message} {outcome.detail}".strip(), conclusive=refused)

    def probe(self, deadline: float) -> CredentialCheck:
        """The free calls behind `check`, which turns a `Stop` into its answer."""
        return CredentialCheck(True, "There is no credential to test.")

    def call(
        self,
        method: str,
        url: str,
        deadline: float,
        *,
        json: Any = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """Call the provider. Redirects are not followed, since they would carry the key along."""
        sent_headers = {"Accept": "application/json", **self.authorization(), **(headers or {})}
        if json is not None:
            body = orjson.dumps(json)
            sent_headers["Content-Type"] = "application/json; charset=utf-8"
        self.calls_made += 1
        try:
            reply = outbound.call(
                method,
                url,
                seconds=deadline - time.monotonic(),
                trusted=True,
                headers=sent_headers,
                body=body,
            )
        except outbound.CallFailed as error:
            sent = not isinstance(error, outbound.NotSent)
            return Response(0, {}, b"", f"No reply: {error}.", sent)
        return self.response(reply.status, reply.headers, reply.body)

    def response(self, status: int, headers: Mapping[str, str], body: bytes) -> Response:
        text = self.redact(body[: 2**16].decode(errors="replace"))
        words = " ".join(text[: 4 * DETAIL_LENGTH].replace("\0", "").split())
        return Response(status, headers, body, f"HTTP {status} {words[:DETAIL_LENGTH]}".strip())

    def authorization(self) -> Mapping[str, str]:
        """The headers that go with every call."""
        return {}

    def redact(self, text: str) -> str:
        """Providers and their proxies quote requests in their errors."""
        return without(self.secrets(), text)


def without(secrets: Iterable[str], text: str) -> str:
    for secret in filter(None, secrets):
        for spelling in _spellings(secret):
            text = text.replace(spelling, REDACTED)
    return text


@lru_cache(maxsize=64)
def _spellings(secret: str) -> set[str]:
    in_json = orjson.dumps(secret).decode()[1:-1]
    return {secret, in_json, in_json.replace("/", r"\/"), quote(secret), quote_plus(secret)}


def in_doubt(outcome: Outcome) -> Outcome:
    """A failed question about URLs that the provider may have leaves them where they are."""
    return replace(outcome, verdict=Verdict.UNKNOWN, reason=UNCONFIRMED)


def short_of_balance(refusal: Outcome, urls: int, price: str) -> Outcome:
    waiting = "1 URL waits" if urls == 1 else f"{urls:,} URLs wait"
    return replace(refusal, detail=f"At least {waiting} for a top-up of {price}. {refusal.detail}")


def dig(value: Any, *path: str) -> Any:
    """What nested JSON objects hold at a path, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def after(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)


def moment(text: Any) -> datetime | None:
    with suppress(TypeError, ValueError):
        found = datetime.fromisoformat(text)
        return found if found.tzinfo else timezone.make_aware(found)
    return None


def is_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float)


def our_spelling(url: Any) -> str:
    """A URL from a reply in our normal form, or empty if it is none."""
    try:
        return normalize(url) if isinstance(url, str) else ""
    except InvalidUrl:
        return ""


def sites_found(sites: Sequence[CoveredSite], note: str = "", **fields: Any) -> CredentialCheck:
    sites = [site for site in sites if site.prefix]
    count = f"{len(sites) or 'no'} verified site{'' if len(sites) == 1 else 's'}"
    return CredentialCheck(True, f"It works, and covers {count}. {note}".strip(), sites, **fields)
