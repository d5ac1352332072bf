"""Google's Indexing API, with Search Console for the list of sites and for index status."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

from django.conf import settings
from django.utils import timezone
from google.auth import jwt

from core.urls import host_of
from providers.adapter import (
    Action,
    CoveredSite,
    CredentialCheck,
    Finding,
    Handover,
    IndexReport,
    Outcome,
    Report,
    Scope,
    SearchReport,
    Setting,
    Verdict,
)
from providers.adapters import http
from providers.adapters.cache import Cache
from providers.adapters.google import batch, search_console
from providers.adapters.google.service_account import TOKEN_URL, ServiceAccount
from providers.adapters.google.sign_in import CONSENT_URL, SEARCH_CONSOLE, SignedInUser
from providers.adapters.http import HttpAdapter, Response, Stop

INDEXING = "https://www.googleapis.com/auth/indexing"
SEARCH_CONSOLE_URL = "https://searchconsole.googleapis.com"
NOTICES = {Action.UPDATE: "URL_UPDATED", Action.DELETE: "URL_DELETED"}
INDEXING_OFF = "To submit, enable the Web Search Indexing API in the account's project."
CONSOLE_OFF = "Enable the Google Search Console API in the account's project."
APPROVAL = (
    "Whether Google has approved the project for its Indexing API cannot be seen from here. Real"
    " use needs that approval, which Google gives only for job and livestream pages: ask for it at"
    " https://developers.google.com/search/apis/indexing-api/v3/quota-pricing."
)
READS_ONLY = "It reads index status. To submit job and livestream pages, connect a service account."
SIGN_IN_AGAIN = "Google has ended this sign-in. Sign in with Google again, as the same person."
CLIENT_REFUSED = "Google refuses this service's OAuth client. Tell the operator."
CONSOLE_OFF_HERE = "The operator must enable the Search Console API in the OAuth client's project."
NOT_TICKED = "Sign in again, and tick the permission to view Search Console data."
OUTSIDE = Finding(None, "The page is outside the property, or the credential has no access to it.")
MINUTE = 60
tokens: Cache[str] = Cache()
throttled_since: Cache[float] = Cache()


class Google(HttpAdapter):
    label = "Google Indexing API"
    default_endpoint = "https://indexing.googleapis.com"
    settings = (
        Setting(
            "service_account", "Service account key file", secret=True, required=True, is_file=True
        ),
    )
    max_urls = 100
    calls_per_minute = 380
    each_url_is_a_call = True
    needs_site = True
    customers_connect = True
    marked_only = True
    actions = frozenset(Action)
    engines = ("Google",)
    daily_quota = 200
    quota_zone = "America/Los_Angeles"
    inspections_per_day = 2000
    inspections_per_minute = 600
    has_search_data = True

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__(config)
        # An endpoint of the operator's own stands for all of Google's hosts.
        own = self.endpoint != self.default_endpoint
        self.token_url = f"{self.endpoint}/token" if own else TOKEN_URL
        self.console_url = self.endpoint if own else SEARCH_CONSOLE_URL
        self.consent_url = f"{self.endpoint}/auth" if own else CONSENT_URL
        self.bearers: set[str] = set()

    @cached_property
    def account(self) -> ServiceAccount | SignedInUser:
        secret = self.config.get("service_account")
        return SignedInUser.read(secret) or ServiceAccount.read(secret)

    def identity(self) -> str:
        """A service account can have many key files."""
        return self.account.email.lower()

    def secrets(self) -> Iterator[str]:
        yield from (settings.GOOGLE_CLIENT_SECRET, *self.bearers)
        if self.config.get("service_account"):
            account = self.account
            yield (
                account.private_key
                if isinstance(account, ServiceAccount)
                else account.refresh_token
            )

    def redeem(self, grant: Mapping[str, str], deadline: float) -> SignedInUser:
        """Trade the code that a sign-in ends with for lasting access."""
        response = self._ask_for_token(grant, deadline, "The sign-in has expired. Sign in again.")
        if SEARCH_CONSOLE not in str(response.at("scope")).split():
            raise Stop(Outcome(Verdict.CREDENTIAL_BROKEN, advice=NOT_TICKED))
        token, email = response.at("refresh_token"), None
        with suppress(ValueError):  # It came straight from Google, so its signature adds nothing.
            claims = jwt.decode(str(response.at("id_token")), verify=False)  # type: ignore[no-untyped-call]
            email = claims.get("email")
        if not (isinstance(token, str) and isinstance(email, str)):
            raise Stop(Outcome(Verdict.RETRY))
        return SignedInUser(email, token)

    def send(self, handover: Handover) -> Report:
        outcomes: dict[str, Outcome] = {}
        try:
            for _ in range(2):  # A token that only the parts refuse gets one fresh try too.
                urls = [url for url in handover.urls if url not in outcomes]
                parts = self._publish(urls, handover)
                answered = {url: part for url, part in parts.items() if part.status != 401}
                outcomes |= {url: self._translate(part) for url, part in answered.items()}
                if not (refused := [part for part in parts.values() if part.status == 401]):
                    missing = "The batch reply has no readable part for the URL."
                    return Report(Response(0, {}, b"", missing).fault(), outcomes)
                tokens.forget(self._token_key(INDEXING))
            return Report(refused[0].bad_credential(), outcomes)
        except Stop as stop:
            return Report(stop.outcome, outcomes)

    def inspect(self, handover: Handover) -> IndexReport:
        findings: dict[str, Finding] = {}
        try:
            for url in handover.urls:
                if handover.seconds_left <= 0:
                    return IndexReport(Outcome(Verdict.RETRY), findings)
                findings[url] = self._inspect(url, handover)
        except Stop as stop:
            out_of_time = findings and handover.seconds_left <= 0
            return IndexReport(Outcome(Verdict.RETRY) if out_of_time else stop.outcome, findings)
        return IndexReport(http.DONE, findings)

    def shown(
        self, site: str, host: str, day: date, first_row: int, deadline: float
    ) -> SearchReport:
        url = f"{self.console_url}/webmasters/v3/sites/{quote(site, safe='')}/searchAnalytics/query"
        query = search_console.search_query(host, day, first_row)
        try:
            response = self._authorized(SEARCH_CONSOLE, "POST", url, deadline, json=query)
        except Stop as stop:
            return SearchReport(stop.outcome)
        if (rows := response.records("rows")) is None:
            answered = response.json or response.body.strip() == b"{}"
            empty = response.status == 200 and answered and "rows" not in response.json
            return SearchReport(http.DONE if empty else self._failure(response))
        end = first_row + len(rows)
        more = len(rows) >= query["rowLimit"] and end < search_console.ROWS_A_DAY
        return SearchReport(http.DONE, search_console.impressions(rows), end if more else 0)

    def probe(self, deadline: float) -> CredentialCheck:
        url = f"{self.console_url}/webmasters/v3/sites"
        response = self._authorized(SEARCH_CONSOLE, "GET", url, deadline)
        if _is_api_off(response):
            raise Stop(self._console_off(response))
        entries = response.records("siteEntry")
        if entries is None and (response.status, response.body.strip()) != (200, b"{}"):
            raise Stop(self._failure(response))
        sites = [site for entry in entries or () if (site := _covered(entry))]
        if isinstance(self.account, SignedInUser):
            return http.sites_found([replace(site, can_submit=False) for site in sites], READS_ONLY)
        owned = [site for site in sites if site.can_submit]
        note = ""
        if not owned:
            note = f"To submit, make {self.account.email} an owner of the site in Search Console."
        elif self._indexing_is_off(owned[0], deadline):
            note = INDEXING_OFF
            sites = [replace(site, can_submit=False) for site in sites]
        found = http.sites_found(sites, note or APPROVAL, quota_holder=self.account.project)
        return replace(found, message=found.message.replace("It works", "The key is accepted", 1))

    def _publish(self, urls: Sequence[str], handover: Handover) -> dict[str, Response]:
        notices = [{"url": url, "type": NOTICES[handover.action]} for url in urls]
        content_type, body = batch.pack("/v3/urlNotifications:publish", notices)
        response = self._authorized(
            INDEXING,
            "POST",
            f"{self.endpoint}/batch",
            handover.deadline,
            body=body,
            headers={"Content-Type": content_type, "Accept": "*/*"},
        )
        parts = batch.unpack(response.headers.get("Content-Type", ""), response.body)
        replies = {
            urls[number]: self.response(status, {}, content)
            for number, status, content in parts
            if number < len(urls)
        }
        if response.status != 200 or not replies:
            raise Stop(self._failure(response))
        return replies

    def _translate(self, part: Response) -> Outcome:
        if part.status == 200 and isinstance(part.at("urlNotificationMetadata"), dict):
            return http.DONE
        if part.status == 400:
            return part.outcome(Verdict.REJECTED, http.REFUSED)
        return self._failure(part)

    def _inspect(self, url: str, handover: Handover) -> Finding:
        response = self._authorized(
            SEARCH_CONSOLE,
            "POST",
            f"{self.console_url}/v1/urlInspection/index:inspect",
            handover.deadline,
            json={"inspectionUrl": url, "siteUrl": handover.site, "languageCode": "en-US"},
        )
        site = (self.console_url, handover.site)
        if response.status == 429:
            # Both caps give the same answer: one that outlasts a minute is the day's.
            since = throttled_since.get(site) or time.time()
            throttled_since.put(site, since, 3600)
            if _is_daily(response) or time.time() - since >= MINUTE:
                throttled_since.forget(site)
                raise Stop(self._quota_spent(response, Scope.HOST))
            raise Stop(response.busy(Scope.HOST, MINUTE))
        throttled_since.forget(site)
        if response.status == 200 and isinstance(response.at("inspectionResult"), dict):
            result = response.at("inspectionResult", "indexStatusResult")
            return search_console.finding(url, result)
        if response.status == 403 and "do not own" in _message(response):
            return OUTSIDE
        if response.status == 400 and response.json:
            return Finding(None, "The search engine does not take the URL as valid.")
        if _is_api_off(response):
            raise Stop(self._console_off(response))
        raise Stop(self._failure(response))

    def _console_off(self, response: Response) -> Outcome:
        signed_in = isinstance(self.account, SignedInUser)
        return response.bad_credential(CONSOLE_OFF_HERE if signed_in else CONSOLE_OFF)

    def _indexing_is_off(self, site: CoveredSite, deadline: float) -> bool:
        """Reading a URL's last notice uses none of the daily quota."""
        query = urlencode({"url": site.prefix if "/" in site.prefix else f"https://{site.prefix}/"})
        url = f"{self.endpoint}/v3/urlNotifications/metadata?{query}"
        return _is_api_off(self._authorized(INDEXING, "GET", url, deadline))

    def _authorized(
        self, scope: str, method: str, url: str, deadline: float, **request: Any
    ) -> Response:
        headers = request.pop("headers", {})
        for _ in range(2):
            bearer = {"Authorization": f"Bearer {self._token(scope, deadline)}"}
            response = self.call(method, url, deadline, headers=headers | bearer, **request)
            if response.status != 401:
                break
            tokens.forget(self._token_key(scope))
        return response

    def _token(self, scope: str, deadline: float) -> str:
        if not (token := tokens.get(self._token_key(scope))):
            if isinstance(self.account, SignedInUser):
                response = self._ask_for_token(self.account.grant(), deadline, SIGN_IN_AGAIN)
            else:
                self.bearers.add(assertion := self.account.assertion(scope))
                kind = "urn:ietf:params:oauth:grant-type:jwt-bearer"
                response = self._ask_for_token(
                    {"grant_type": kind, "assertion": assertion}, deadline
                )
            token, life = str(response.at("access_token")), response.at("expires_in")
            seconds = life if http.is_number(life) else 3600
            tokens.put(self._token_key(scope), token, seconds - 5 * MINUTE)
        self.bearers.add(token)
        return token

    def _ask_for_token(
        self, grant: Mapping[str, str], deadline: float, if_refused: str = ""
    ) -> Response:
        response = self.call(
            "POST",
            self.token_url,
            deadline,
            body=urlencode(grant).encode(),
            headers={"Content-Type": "application/x-www-form-urlencoded"},
        )
        if response.status in (400, 401) and response.json:
            of_client = "client_id" in grant and response.at("error") != "invalid_grant"
            raise Stop(response.bad_credential(CLIENT_REFUSED if of_client else if_refused))
        token = response.at("access_token")
        if response.status != 200 or not (token and isinstance(token, str)):
            # Part of a token may be in it, so nothing of this body is kept.
            detail = f"HTTP {response.status} and no token" if response.body else response.detail
            raise Stop(replace(response.fault(), detail=detail))
        return response

    def _token_key(self, scope: str) -> tuple[str, ServiceAccount | SignedInUser, str]:
        """With the private key in it, so that knowing an account's address earns no token."""
        return self.token_url, self.account, scope

    def _failure(self, response: Response) -> Outcome:
        if response.status == 401:
            return response.bad_credential()
        if response.status in (403, 429) and _is_daily(response):
            return self._quota_spent(response, Scope.CREDENTIAL)
        if response.status == 429 or "rateLimitExceeded" in _reasons(response):
            return response.busy(seconds=MINUTE)
        if response.status == 403 and "url ownership" in _message(response):
            return response.not_owner(Verdict.REJECTED, Scope.URL)
        if _is_api_off(response):
            return response.bad_credential(INDEXING_OFF)
        return response.fault()

    def _quota_spent(self, response: Response, scope: Scope) -> Outcome:
        reset = self.quota_reset(timezone.now())
        return response.outcome(Verdict.QUOTA_SPENT, http.NO_QUOTA, scope, reset)


def _covered(entry: Mapping[str, Any]) -> CoveredSite | None:
    # The service says `siteOwner` where its discovery document says `SITE_OWNER`.
    level = str(entry.get("permissionLevel")).replace("_", "").lower()
    name = str(entry.get("siteUrl"))
    domain = name.removeprefix("sc-domain:")
    url = http.our_spelling(name if domain == name else f"https://{domain}/")
    if not url or level not in ("siteowner", "sitefulluser", "siterestricteduser"):
        return None
    return CoveredSite(name, url if domain == name else host_of(url), level == "siteowner")


def _message(response: Response) -> str:
    return str(response.at("error", "message")).lower()


def _particulars(response: Response) -> list[Any]:
    lists = (response.at("error", "errors"), response.at("error", "details"))
    return [item for items in lists if isinstance(items, list) for item in items]


def _reasons(response: Response) -> set[str]:
    return {str(http.dig(item, "reason")) for item in _particulars(response)}


def _is_daily(response: Response) -> bool:
    limits = (str(http.dig(item, "metadata", "quota_limit")) for item in _particulars(response))
    return (
        "per day" in _message(response)
        or "dailyLimitExceeded" in _reasons(response)
        or any("PerDay" in limit for limit in limits)
    )


def _is_api_off(response: Response) -> bool:
    return bool({"accessNotConfigured", "SERVICE_DISABLED"} & _reasons(response))
