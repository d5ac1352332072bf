"""Yandex's recrawl queue, for sites verified in Yandex Webmaster."""

from collections.abc import Mapping
from itertools import count
from typing import Any
from urllib.parse import quote, urlsplit

from django.utils import timezone

from core.urls import host_of
from providers.adapter import (
    CoveredSite,
    CredentialCheck,
    Handover,
    Outcome,
    Report,
    Scope,
    Setting,
    Verdict,
)
from providers.adapters import http, spelling
from providers.adapters.cache import Cache
from providers.adapters.http import HttpAdapter, Response, Stop

PAGE_SIZE = 100
NOT_CRAWLED = "The indexing provider could not fetch the page. Check that it loads, and quickly."
user_ids: Cache[int] = Cache()


class Yandex(HttpAdapter):
    label = "Yandex recrawl"
    default_endpoint = "https://api.webmaster.yandex.net/v4"
    settings = (Setting("api_key", "OAuth token", secret=True, required=True),)
    max_urls = 1
    needs_site = True
    customers_connect = True
    engines = ("Yandex",)
    quota_per_site = True
    quota_zone = "Europe/Moscow"

    def authorization(self) -> Mapping[str, str]:
        return {"Authorization": f"OAuth {self.api_key}"}

    def send(self, handover: Handover) -> Report:
        (url,) = handover.urls
        try:
            queue = self._queue(handover)
            response = self.call("POST", queue, handover.deadline, json={"url": url})
            if response.at("error_code") == "INVALID_URL" and spelling.rfc3986(url) != url:
                url = spelling.rfc3986(url)
                response = self.call("POST", queue, handover.deadline, json={"url": url})
            task: Any = None
            if response.status == 202:
                task = response.at("task_id")
            elif response.at("error_code") == "URL_ALREADY_ADDED":
                task = self._find_task(queue, url, handover.deadline)
                if not task:  # It has ended since, so the URL can be queued anew.
                    return Report(response.outcome(Verdict.RETRY, http.UNAVAILABLE))
        except Stop as stop:
            return Report(stop.outcome)
        if task and isinstance(task, str):
            return Report(http.ACCEPTED, state={"task": task})
        return Report(self._failure(response))

    def resume(self, handover: Handover) -> Report:
        return self.poll(handover) if "task" in handover.state else self.send(handover)

    def poll(self, handover: Handover) -> Report:
        try:
            task = f"{self._queue(handover)}/{quote(handover.state['task'], safe='')}"
        except Stop as stop:
            return Report(http.in_doubt(stop.outcome))
        response = self.call("GET", task, handover.deadline)
        match response.status, response.at("state"):
            case 200, "DONE":
                return Report(http.DONE)
            case 200, "FAILED":
                return Report(response.outcome(Verdict.REJECTED, NOT_CRAWLED))
            case 200, "IN_PROGRESS":
                return Report(http.ACCEPTED)
            case 404, _ if response.at("error_code") == "TASK_NOT_FOUND":
                return Report(response.outcome(Verdict.RETRY, http.UNAVAILABLE))
        return Report(response.doubt())

    def probe(self, deadline: float) -> CredentialCheck:
        response = self.call("GET", self._hosts(deadline), deadline)
        if (hosts := response.records("hosts")) is None:
            raise Stop(self._failure(response))
        return http.sites_found(
            [
                CoveredSite(str(host.get("host_id")), http.our_spelling(host.get("ascii_host_url")))
                for host in hosts
                if host.get("verified")
            ]
        )

    def quota_left(self, site: str, deadline: float) -> int | None:
        try:
            response = self.call("GET", f"{self._recrawl(site, deadline)}/quota", deadline)
        except Stop:
            return None
        left = response.at("quota_remainder")
        return int(left) if http.is_number(left) else None

    def _hosts(self, deadline: float) -> str:
        if not (user := user_ids.get((self.endpoint, self.api_key))):
            response = self.call("GET", f"{self.endpoint}/user", deadline)
            if response.status != 200 or not str(response.at("user_id")).isdecimal():
                raise Stop(self._failure(response))
            user = int(response.at("user_id"))
            user_ids.put((self.endpoint, self.api_key), user, 3600)
        return f"{self.endpoint}/user/{user}/hosts"

    def _recrawl(self, site: str, deadline: float) -> str:
        return f"{self._hosts(deadline)}/{quote(site, safe=':')}/recrawl"

    def _queue(self, handover: Handover) -> str:
        site = handover.site or _host_id(handover.urls[0])
        return f"{self._recrawl(site, handover.deadline)}/queue"

    def _find_task(self, queue: str, url: str, deadline: float) -> Any:
        """Only an open task counts: one that has ended may be from before the page changed."""
        for offset in count(0, PAGE_SIZE):
            response = self.call("GET", f"{queue}?offset={offset}&limit={PAGE_SIZE}", deadline)
            if (tasks := response.records("tasks")) is None:
                raise Stop(self._failure(response))
            still_open = [task for task in tasks if task.get("state") == "IN_PROGRESS"]
            if found := spelling.echoes((task.get("url") for task in still_open), [url]):
                return still_open[found[url]].get("task_id")
            if len(tasks) < PAGE_SIZE:
                break
        return None

    def _failure(self, response: Response) -> Outcome:
        match response.status, response.at("error_code"):
            case 400, "INVALID_URL":
                return response.outcome(Verdict.REJECTED, http.REFUSED)
            case (401, _) | (403, "INVALID_OAUTH_TOKEN" | "INVALID_USER_ID" | "ACCESS_FORBIDDEN"):
                user_ids.forget((self.endpoint, self.api_key))
                return response.bad_credential()
            case 404, "HOST_NOT_VERIFIED" | "HOST_NOT_FOUND":
                return response.not_owner(Verdict.CREDENTIAL_BROKEN, Scope.HOST)
            case 429, "QUOTA_EXCEEDED":
                reset = self.quota_reset(timezone.now())
                return response.outcome(Verdict.QUOTA_SPENT, http.NO_QUOTA, Scope.HOST, reset)
            case 429, _:
                return response.busy()
        return response.fault()


def _host_id(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}:{host_of(url)}:{parts.port or (443 if parts.scheme == 'https' else 80)}"
