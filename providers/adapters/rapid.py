"""Rapid URL Indexer, a paid service that takes any URL to Google."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import quote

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

FINDINGS = {"indexed": Finding(True), "not_indexed": Finding(False)}
NEXT_REPORT_SECONDS = 2 * 86400


class RapidUrlIndexer(PaidAdapter):
    label = "Rapid URL Indexer"
    default_endpoint = "https://rapidurlindexer.com/wp-json/api/v1"
    max_urls = 9_999
    calls_per_minute = 100
    report_after = timedelta(hours=96)
    refunds_unindexed = True

    def authorization(self) -> Mapping[str, str]:
        return {"X-API-Key": self.api_key}

    def create(self, name: str, urls: Sequence[str], deadline: float) -> str:
        body = {"project_name": name, "urls": urls, "notify_on_status_change": False}
        response = self._ask("projects", deadline, body)
        if not paid.is_id(response.at("project_id")):
            raise Stop(response.doubt())
        return str(response.at("project_id"))

    def jobs(self, page: int, deadline: float) -> tuple[Iterable[tuple[Any, Any]], bool]:
        response = self._ask("projects/list", deadline)
        projects = response.records("projects")
        if projects is None or not all("name" in project for project in projects):
            raise Stop(response.doubt())
        # The list has no stated order, and ids are numbers that rise.
        projects.sort(key=lambda project: str(project.get("id")).zfill(20), reverse=True)
        return [(project.get("name"), project.get("id")) for project in projects], False

    def progress(self, job: Job, handover: Handover) -> Report:
        project = self._ask(_path(job), handover.deadline)
        match project.at("status"):
            case "pending":
                return Report(http.ACCEPTED)
            case "failed":
                return Report(project.outcome(Verdict.REJECTED, http.REFUSED))
            case "submitted" | "completed" | "refunded":
                # It drops the URLs that it finds invalid, and says nothing of them.
                if (urls := _urls_of(project)) is not None:
                    kept = spelling.echoes(urls, handover.urls, loosely=True)
                    return paid.handed_over(kept, paid.DROPPED)
                is_listed = isinstance(project.at("urls"), list)
                if not is_listed and paid.is_count(project.at("submitted_links"), job.size):
                    return Report(http.DONE)
        return Report(project.doubt())

    def contents(self, job: PastJob, deadline: float) -> JobContents | None:
        urls = _urls_of(self._ask(_path(Job(job.id, 0)), deadline))
        return None if urls is None else paid.contents(job, urls)

    def index_report(self, handover: Handover) -> IndexReport:
        path = _path(paid.job_of(handover.state))
        try:
            final = self._ask(path, handover.deadline).at("status") != "submitted"
            report = self._ask(f"{path}/report", handover.deadline)
        except Stop as stop:
            return IndexReport(stop.outcome)
        if (rows := report.records("urls")) is None:
            return IndexReport(report.fault())
        places = spelling.echoes((row.get("url") for row in rows), handover.urls, loosely=True)
        said = {url: str(rows[place].get("status")) for url, place in places.items()}
        findings = {url: FINDINGS[status] for url, status in said.items() if status in FINDINGS}
        # It keeps trying for 14 days, and until then a page may still get in.
        later = Outcome(Verdict.ACCEPTED, until=http.after(NEXT_REPORT_SECONDS))
        return IndexReport(http.DONE if final else later, findings)

    def balance(self, deadline: float) -> int:
        response = self._ask("credits/balance", deadline)
        try:
            return int(response.at("credits"))
        except (TypeError, ValueError):
            raise Stop(response.fault()) from None

    def _ask(self, path: str, deadline: float, body: Any = None) -> Response:
        response = self.call(
            "POST" if body else "GET", f"{self.endpoint}/{path}", deadline, json=body
        )
        match response.status:
            case 200 | 201 | 202:
                return response
            case 400:
                raise Stop(response.outcome(Verdict.REJECTED, http.REFUSED))
            case 403 if "credit" in str(response.at("message")).lower():
                raise Stop(response.no_balance())
            case 401 | 403 if response.status == 401 or response.json:  # Else its firewall.
                raise Stop(response.bad_credential())
            case 413:
                raise paid.TooLarge(response.outcome(Verdict.REJECTED, http.REFUSED))
            case 425 if not body:
                raise Stop(response.outcome(Verdict.ACCEPTED, "", until=http.after(86400)))
            case 429:
                raise Stop(response.busy())
        raise Stop(paid.unexplained(response))


def _urls_of(project: Response) -> list[str] | None:
    if not isinstance(listed := project.at("urls"), list):
        return None
    urls = [http.dig(entry, "url") or entry for entry in listed]
    return urls if all(isinstance(url, str) for url in urls) else None


def _path(job: Job) -> str:
    return f"projects/{quote(job.id, safe='')}"
