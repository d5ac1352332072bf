"""Bing's URL Submission API, for sites verified in Bing Webmaster Tools."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.utils import timezone

from core.urls import origin_of
from providers.adapter import (
    CoveredSite,
    CredentialCheck,
    Handover,
    Outcome,
    Report,
    Scope,
    Verdict,
)
from providers.adapters import http, sifting, spelling
from providers.adapters.http import HttpAdapter, Response, Stop


class Bing(HttpAdapter):
    label = "Bing URL Submission"
    default_endpoint = "https://ssl.bing.com/webmaster/api.svc/json"
    settings = (http.API_KEY,)
    max_urls = 500
    needs_site = True
    joins_twins = True
    customers_connect = True
    engines = ("Bing",)
    quota_per_site = True

    def send(self, handover: Handover) -> Report:
        site = handover.site or origin_of(handover.urls[0])
        submit = partial(self._submit, site, handover.deadline)
        report = sifting.sift(handover.urls, submit, handover.deadline)
        if report.default.verdict is Verdict.QUOTA_SPENT:
            # A batch over the quota is refused whole, though its start may fit.
            left = [url for url in handover.urls if url not in report.outcomes]
            room = self.quota_left(site, handover.deadline) or 0
            if 0 < room < len(left):
                start = sifting.sift(left[:room], submit, handover.deadline)
                sent = {url: start.outcomes.get(url, start.default) for url in left[:room]}
                # Refused URLs use no quota, so the rest need not wait for tomorrow.
                spent = not any(map(sifting.refuses_urls, sent.values()))
                others = report.default if spent else http.LEFT_OVER
                return Report(others, {**report.outcomes, **sent})
        is_twin = not handover.urls[0].startswith(http.our_spelling(site))
        if is_twin and all(map(sifting.refuses_urls, (report.default, *report.outcomes.values()))):
            refusal = replace(report.default, reason=http.SITE_REFUSED, scope=Scope.HOST)
            return Report(replace(refusal, advice=http.NOT_OWNER))
        return report

    def probe(self, deadline: float) -> CredentialCheck:
        response = self._ask("GetUserSites", deadline)
        if (sites := response.records("d")) is None:
            raise Stop(self._failure(response))
        return http.sites_found(
            [
                CoveredSite(str(site.get("Url")), http.our_spelling(site.get("Url")))
                for site in sites
                if site.get("IsVerified")
            ]
        )

    def quota_left(self, site: str, deadline: float) -> int | None:
        response = self._ask("GetUrlSubmissionQuota", deadline, siteUrl=site)
        figures = (response.at("d", "DailyQuota"), response.at("d", "MonthlyQuota"))
        return min((max(0, int(left)) for left in figures if http.is_number(left)), default=None)

    def _submit(self, site: str, deadline: float, urls: Sequence[str]) -> Outcome:
        response = self._ask("SubmitUrlBatch", deadline, {"siteUrl": site, "urlList": urls})
        if response.status == 200 and response.json == {"d": None}:
            return http.DONE
        outcome, escaped = self._failure(response), list(map(spelling.rfc3986, urls))
        if sifting.refuses_urls(outcome) and escaped != list(urls):
            return self._submit(site, deadline, escaped)
        return outcome

    def _ask(self, method: str, deadline: float, body: Any = None, **query: str) -> Response:
        url = f"{self.endpoint}/{method}?{urlencode({**query, 'apikey': self.api_key})}"
        return self.call("POST" if body else "GET", url, deadline, json=body)

    def _failure(self, response: Response) -> Outcome:
        code = response.at("ErrorCode")
        # A spent quota has no code of its own. The word can also be part of a quoted URL.
        words = str(response.at("Message")).lower().split()
        if any("quota" in word and "/" not in word for word in words):
            reset = self.quota_reset(timezone.now())
            return response.outcome(Verdict.QUOTA_SPENT, http.NO_QUOTA, Scope.HOST, reset)
        if code in (3, 6) or response.status == 401:
            return response.bad_credential()
        if code == 14:
            return response.not_owner(Verdict.CREDENTIAL_BROKEN, Scope.HOST)
        if code in (7, 8):
            return response.outcome(Verdict.REJECTED, http.REFUSED)
        if code == 4:
            return response.busy()
        if code == 5:
            return response.busy(Scope.HOST)
        if code == 17 or response.status == 429:  # For our address, whichever key calls from it.
            return response.busy(Scope.PROVIDER)
        return response.fault()
