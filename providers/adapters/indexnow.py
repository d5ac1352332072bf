"""IndexNow: one call tells Bing, Yandex, Naver, Seznam and Yep."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from core.urls import host_of, origin_of
from providers.adapter import Action, CredentialCheck, Handover, Outcome, Report, Scope, Verdict
from providers.adapters import http, sifting
from providers.adapters.cache import Cache
from providers.adapters.http import DONE, REFUSED, HttpAdapter, Response, Stop
from providers.adapters.spelling import rfc3986
from sites import key_file
from sites.key_file import KeyFileState

REMEMBER_SECONDS = 3600
TRUST_SECONDS = 86400
POLLS = 5  # An engine that still says 202 after this many will say nothing else.
ROUNDS = 4  # How often every endpoint may refuse a key whose file is right.
OTHER_ENDPOINT_SECONDS = 10
NEW_KEY = (
    "The key file {} is right, but the search engine refuses its key. Make a new key for the site"
    " on the Sites page, publish its file, then submit again."
)
published: Cache[bool] = Cache()
trusted_at: Cache[int] = Cache()  # The place in `endpoints` of the one that has accepted a key.


class IndexNow(HttpAdapter):
    label = "IndexNow"
    default_endpoint = "https://api.indexnow.org"
    # Each checks a key for itself, and shares what it takes with all the others.
    other_endpoints: ClassVar[Sequence[str]] = (
        "https://www.bing.com",
        "https://yandex.com",
        "https://searchadvisor.naver.com",
        "https://search.seznam.cz",
        "https://indexnow.yep.com",
    )
    max_urls = 10_000
    actions = frozenset(Action)  # The engine learns from the page itself that it has gone.
    engines = ("Bing", "Yandex", "Naver", "Seznam", "Yep")

    @property
    def endpoints(self) -> Sequence[str]:
        """An operator who names an endpoint means that one alone."""
        first = self.endpoint.removesuffix("/indexnow")
        return (first, *self.other_endpoints) if first == self.default_endpoint else (first,)

    def send(self, handover: Handover) -> Report:
        announcement = _Announcement(self, handover)
        if not (location := handover.key_location):
            return announcement.make(handover.urls)
        # An engine may drop the URLs that the file does not cover, and still answer 200.
        outside = Outcome(Verdict.REJECTED, f"The key file {location} covers only its own folder.")
        left_out = {url: outside for url in handover.urls if not key_file.covers(location, url)}
        urls = [url for url in handover.urls if url not in left_out]
        report = announcement.make(urls) if urls else Report(outside)
        return replace(report, outcomes={**report.outcomes, **left_out})

    def vet(self, handover: Handover) -> Outcome | None:
        return _Announcement(self, handover).objection()

    def poll(self, handover: Handover) -> Report:
        """The protocol has no question but to send the URLs again."""
        report = self.send(handover)
        if report.default.verdict is Verdict.RETRY and report.default is not http.LEFT_OVER:
            return replace(report, default=http.in_doubt(report.default))
        return report

    def probe(self, deadline: float) -> CredentialCheck:
        return CredentialCheck(True, "There is no credential to test: each site has a key file.")


class _Announcement:
    """One handover's calls. Between handovers, its state keeps how far the key has got.

    `at` is the endpoint being asked, `waits` how often that one has said 202, and `rounds` how
    often all have refused the key.
    """

    def __init__(self, adapter: IndexNow, handover: Handover) -> None:
        self.adapter, self.handover, self.endpoints = adapter, handover, adapter.endpoints
        self.origin, self.key = origin_of(handover.urls[0]), handover.indexnow_key
        self.location = key_file.key_file_url(self.origin, self.key, handover.key_location)
        self.trust = (adapter.endpoint, self.location, self.key)
        state = handover.state
        self.at: int = state.get("at", trusted_at.get(self.trust) or 0) % len(self.endpoints)
        self.waits: int = state.get("waits", 0)
        self.rounds: int = state.get("rounds", 0)
        self.fetched = self.pending = False
        self.doubt = ""  # Why we could not see the key file, though an engine may.

    def objection(self) -> Outcome | None:
        """Why the site's key file lets nothing be sent, if it does not."""
        try:
            if not published.get((self.location, self.key)):
                self._fetch_key_file()
        except Stop as stop:
            return stop.outcome
        return None

    def make(self, urls: Sequence[str]) -> Report:
        if objection := self.objection():
            return Report(objection)
        report = sifting.sift(urls, self._submit, self.handover.deadline)
        if not (self.pending or self.rounds or self.handover.state):
            return report
        state = {"at": self.at, "waits": self.waits + self.pending, "rounds": self.rounds}
        return replace(report, state=state)

    def _fetch_key_file(self) -> None:
        self.fetched = True
        seconds = min(key_file.SECONDS, self.handover.seconds_left / 2)
        file = key_file.check_key_file(self.origin, self.key, self.location, seconds=seconds)
        if file.published:
            published.put((self.location, self.key), True, REMEMBER_SECONDS)
        elif file.state is KeyFileState.UNCONFIRMED:
            self.doubt = file.message
        else:
            verdict = Verdict.RETRY if file.state is KeyFileState.SITE_DOWN else Verdict.REJECTED
            raise Stop(Outcome(verdict, file.message, scope=Scope.HOST))

    def _submit(self, urls: Sequence[str]) -> Outcome:
        body = {
            "host": host_of(self.origin),
            "key": self.key,
            "keyLocation": rfc3986(self.location),
            "urlList": list(map(rfc3986, urls)),
        }
        while True:
            deadline = self.handover.deadline
            if self.at:
                deadline = min(deadline, time.monotonic() + OTHER_ENDPOINT_SECONDS)
            url = f"{self.endpoints[self.at]}/indexnow"
            response = self.adapter.call("POST", url, deadline, json=body)
            if outcome := self._translate(response) or self._move_on(response):
                return outcome

    def _translate(self, response: Response) -> Outcome | None:
        """None means that this endpoint will not take the key."""
        match response.status:
            case 200 if _is_receipt(response):
                return self._done()
            case 202 if _is_receipt(response):
                return self._still_checking(response)
            case 400 | 422:
                return response.outcome(Verdict.REJECTED, REFUSED)
            case _ if self.at:  # The trouble of a second choice must not pause the provider.
                return None
            case 403 if response.at("errorCode") == "SiteVerificationNotCompleted":
                reason = f"The search engine has not finished checking {self.location}."
                return response.outcome(Verdict.RETRY, reason, Scope.HOST)
            case 403 if not response.body.lstrip().startswith(b"<"):  # A page is a proxy's.
                return None
            case 429:
                return response.busy(Scope.PROVIDER)
        return response.fault()

    def _done(self) -> Outcome:
        trusted_at.put(self.trust, self.at, TRUST_SECONDS)
        return DONE

    def _still_checking(self, response: Response) -> Outcome:
        if trusted_at.get(self.trust) == self.at:
            return DONE
        if self.waits < POLLS:
            self.pending = True
            return Outcome(Verdict.ACCEPTED, detail="HTTP 202: the key is being checked.")
        if not self.doubt:
            return self._done()
        reason = f"{self.doubt} No search engine has confirmed it. Let robots fetch it."
        return response.outcome(Verdict.REJECTED, reason, Scope.HOST)

    def _move_on(self, response: Response) -> Outcome | None:
        """Turn to the next endpoint, or say why there is no use in that."""
        trusted_at.forget(self.trust)
        try:
            if not self.fetched:  # The file may have gone since we saw it.
                published.forget((self.location, self.key))
                self._fetch_key_file()
        except Stop as stop:
            return stop.outcome
        self.at, self.waits, self.pending = (self.at + 1) % len(self.endpoints), 0, False
        if self.at:
            return None
        self.rounds += 1
        reason = NEW_KEY.format(self.location)
        if self.doubt:
            advice = key_file.how_to_publish(self.location, self.key)
            reason = f"{self.doubt} The search engine did not accept it either. {advice}"
        elif self.rounds < ROUNDS:
            return response.outcome(Verdict.UNKNOWN, reason)
        return response.outcome(Verdict.CREDENTIAL_BROKEN, reason, Scope.HOST)


def _is_receipt(response: Response) -> bool:
    """Engines answer with nothing, a word, or JSON such as `{"success": true}`."""
    if response.json:
        return response.at("success") is True and not response.at("errorCode")
    return response.body.strip().lower() in (b"", b"{}", b"ok", b"accepted")
