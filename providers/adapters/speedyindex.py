"""SpeedyIndex, a paid service that takes any URL to Google."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone

from providers.adapter import (
    Finding,
    Handover,
    IndexReport,
    Outcome,
    Report,
    Verdict,
)
from providers.adapters import http, paid, spelling
from providers.adapters.http import Response, Stop
from providers.adapters.paid import Job, PaidAdapter
from providers.past_jobs import JobContents, PastJob


class SpeedyIndex(PaidAdapter):
    label = "SpeedyIndex"
    default_endpoint = "https://api.speedyindex.com/v2"
    max_urls = 10_000
    calls_per_minute = 120
    report_after = timedelta(days=7)
    refunds_unindexed = True
    price = 100
    currency = "token"
    sells_checks = True
    service = "indexer"
    terms: Mapping[str, Any] = {"pay_per_indexed": True}

    def checker(self) -> "SpeedyIndex":
        return _Checker(self.config)

    def authorization(self) -> Mapping[str, str]:
        return {"Authorization": self.api_key}

    def create(self, name: str, urls: Sequence[str], deadline: float) -> str:
        body = {"title": name, "urls": urls, **self.terms}
        response = self._task("create", deadline, body)
        if not paid.is_id(response.at("task_id")):
            raise Stop(response.doubt())
        return str(response.at("task_id"))

    def jobs(self, page: int, deadline: float) -> tuple[Iterable[tuple[Any, Any]], bool]:
        response = self._task(f"list/{page}", deadline)
        tasks = response.records("result")
        if tasks is None or (tasks and not any("title" in task for task in tasks)):
            raise Stop(response.doubt())
        last_page = response.at("last_page")
        more = page < last_page if http.is_number(last_page) else bool(tasks)
        return [(task.get("title"), task.get("id")) for task in tasks], more

    def progress(self, job: Job, handover: Handover) -> Report:
        task = self._status(job, handover.deadline)
        if task.get("is_completed") is not True:
            return Report(http.ACCEPTED)
        if paid.is_count(task.get("size"), job.size):
            return Report(http.DONE)
        # Some URLs were dropped. Only the report names the rest, and it may fill up slowly.
        links = [link.get("url") for link, _ in self._links(job, handover.deadline)]
        whole = paid.is_count(task.get("size"), len(links))
        kept = spelling.echoes(links, handover.urls)
        return paid.handed_over(kept, paid.DROPPED if whole else http.ACCEPTED)

    def contents(self, job: PastJob, deadline: float) -> JobContents | None:
        task = Job(job.id, 0)
        urls = [str(link.get("url")) for link, _ in self._links(task, deadline)]
        whole = paid.is_count(self._status(task, deadline).get("size"), len(urls))
        return paid.contents(job, urls) if whole else None

    def index_report(self, handover: Handover) -> IndexReport:
        job = paid.job_of(handover.state)
        try:
            final_at = http.moment(self._status(job, handover.deadline).get("check_after"))
            if final_at and final_at > timezone.now():
                return IndexReport(Outcome(Verdict.ACCEPTED, until=final_at))
            links = self._links(job, handover.deadline)
        except Stop as stop:
            return IndexReport(stop.outcome)
        found = [Finding(indexed, _why(link.get("error_code"))) for link, indexed in links]
        places = spelling.echoes((link.get("url") for link, _ in links), handover.urls)
        return IndexReport(http.DONE, {url: found[place] for url, place in places.items()})

    def balance(self, deadline: float) -> int:
        response = _checked(self.call("GET", f"{self.endpoint}/account", deadline))
        tokens, credits = response.at("balance", "tokens"), response.at("balance", "indexer")
        balance = tokens // self.price if http.is_number(tokens) else credits
        if not http.is_number(balance):
            raise Stop(response.fault())
        return int(balance)

    def _status(self, job: Job, deadline: float) -> dict[str, Any]:
        response = self._task("status", deadline, {"task_ids": [job.id]})
        for task in response.records("result") or ():
            if str(task.get("id")) == job.id:
                return task
        raise Stop(response.doubt())

    def _links(self, job: Job, deadline: float) -> list[tuple[dict[str, Any], bool]]:
        response = self._task("fullreport", deadline, {"task_id": job.id})
        indexed = response.records("result", "indexed_links")
        unindexed = response.records("result", "unindexed_links")
        if indexed is None or unindexed is None:
            raise Stop(response.doubt())
        return [(link, True) for link in indexed] + [(link, False) for link in unindexed]

    def _task(self, path: str, deadline: float, body: Any = None) -> Response:
        url = f"{self.endpoint}/task/google/{self.service}/{path}"
        return _checked(self.call("POST" if body else "GET", url, deadline, json=body))


class _Checker(SpeedyIndex):
    service = "checker"
    terms = {}

    def balance(self, deadline: float) -> int:
        """What a check costs in tokens is not documented, so a task that is refused is not cut."""
        return 0


def _checked(response: Response) -> Response:
    status, code = response.status, response.at("code")
    if status in (200, 201) and code == 0 and code is not False:
        return response
    if status >= 500:  # Its `code` may be a gateway's, and the task may have been made.
        raise Stop(response.doubt())
    if status == 401:
        raise Stop(response.bad_credential())
    if status == 413:
        raise paid.TooLarge(response.outcome(Verdict.REJECTED, http.REFUSED))
    if status == 429 or code in (-2, 3):
        raise Stop(response.busy())
    if status == 402 or code == 1:
        raise Stop(response.no_balance())
    if code == 2:
        raise Stop(response.outcome(Verdict.REJECTED, http.REFUSED))
    raise Stop(paid.unexplained(response))


def _why(error_code: Any) -> str:
    if error_code == -1:
        return "The page asks not to be indexed (noindex)."
    if http.is_number(error_code) and error_code > 0:
        return f"The page answered HTTP {error_code}."
    return ""
