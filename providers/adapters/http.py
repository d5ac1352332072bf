"""What adapters for HTTP providers share: the call, its reply, and the usual outcomes."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

import orjson
from django.utils import timezone
from django.utils.http import parse_http_date_safe

from core import outbound
from providers.adapter import Adapter, Outcome, Scope, Verdict

DONE = Outcome(Verdict.DONE)
UNAVAILABLE = "The indexing provider could not take the URL."
UNCONFIRMED = "The indexing provider has not confirmed that it has the URL."
BUSY = "The indexing provider asked us to slow down."
REFUSED = "The indexing provider refused the URL."
LONGEST_WAIT = 86400
DETAIL_LENGTH = 300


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

    @property
    def retry_at(self) -> datetime | None:
        text = self.headers.get("Retry-After", "").strip()
        if text.isdecimal():
            return after(min(float(text), LONGEST_WAIT))
        moment = parse_http_date_safe(text)
        return after(min(moment - time.time(), LONGEST_WAIT)) if moment else None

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
        return self.outcome(Verdict.RETRY, UNAVAILABLE, Scope.PROVIDER)

    def doubt(self) -> Outcome:
        """For a failed call that leaves open whether the provider has the URLs."""
        return self.outcome(Verdict.UNKNOWN, UNCONFIRMED, Scope.PROVIDER)


class HttpAdapter(Adapter):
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

    def secrets(self) -> Iterator[str]:
        for setting in self.settings:
            if setting.secret and (value := self.config.get(setting.name)):
                yield str(value).strip()

    def redact(self, text: str) -> str:
        """Providers and their proxies quote requests in their errors."""
        for secret in self.secrets():
            in_json = orjson.dumps(secret).decode()[1:-1]
            spellings = (secret, in_json, in_json.replace("/", r"\/"), quote(secret))
            for spelling in (*spellings, quote_plus(secret)):
                text = text.replace(spelling, "[secret]")
        return text


def dig(value: Any, *path: str) -> Any:
    """What nested JSON objects hold at a path, or None."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def after(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)
