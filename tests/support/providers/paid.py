"""The providers that bill. Each counts in `billed` how often it charged for a URL.

`balance` is in URLs. A job stays open while `working` is set. URLs in `dropped` are left out of
their job in silence, one in `refused` makes the whole job be refused, and reports find those in
`indexed`.
"""

import re
import time
from copy import copy
from functools import cached_property
from math import ceil

from tests.support.providers.base import ProviderStandIn
from tests.support.stand_in import Answer


class PaidStandIn(ProviderStandIn):
    max_urls = 0

    def __init__(self, balance=1_000_000):
        self.balance = balance
        self.jobs = []
        self.working = False
        self.dropped = set()
        self.refused = set()
        self.indexed = set()
        super().__init__()

    def is_well_formed(self, call):
        is_json = call.headers.get_content_type() == "application/json"
        return is_json and 1 <= len(call.json["urls"]) <= self.max_urls

    def bill(self, name, urls):
        """The new job, or None if the balance is short."""
        urls = [url for url in urls if url not in self.dropped]
        if len(urls) > self.balance:
            return None
        self.balance -= len(urls)
        self.taken += urls
        made_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time()))
        self.jobs.append({"id": len(self.jobs) + 1, "name": name, "urls": urls, "at": made_at})
        return self.jobs[-1]

    def job(self, job_id):
        number = int(job_id) if str(job_id).isdecimal() else 0
        return self.jobs[number - 1] if 0 < number <= len(self.jobs) else None


class SpeedyIndexService(PaidStandIn):
    """Answers 413 to a task of over `body_limit` URLs. `error_codes` says why a URL is out."""

    kind = "speedyindex"
    max_urls = body_limit = 10_000
    page_size = 1000
    check_after = None
    error_codes = {}
    service, pay_per_indexed = "indexer", True

    @cached_property
    def checks(self):
        """The tasks that only check, which have a list and a balance of their own."""
        checks = copy(self)
        checks.service, checks.pay_per_indexed, checks.jobs, checks.taken = "checker", None, [], []
        return checks

    def is_submission(self, call):
        return call.path.endswith("/create")

    def serve(self, call):
        if call.headers["Authorization"] != self.api_key:
            return Answer(401, {"error": "Unauthorized"})
        if self.service == "indexer" and call.path.startswith("/task/google/checker/"):
            return self.checks.serve(call)
        match call.method, call.path.removeprefix(f"/task/google/{self.service}").split("/")[1:]:
            case "GET", ["account"]:
                return self.ok(balance={"indexer": 0, "checker": 0, "tokens": self.balance * 100})
            case "POST", ["create"]:
                if (
                    not self.is_well_formed(call)
                    or call.json.get("pay_per_indexed") is not self.pay_per_indexed
                ):
                    return self.breach("malformed task", Answer(200, {"code": 2}))
                if len(call.json["urls"]) > self.body_limit:
                    return Answer(413, "<html>Too large</html>")
                if self.refused.intersection(call.json["urls"]):
                    return Answer(200, {"code": 2})
                job = self.bill(call.json.get("title"), call.json["urls"])
                return self.ok(task_id=str(job["id"])) if job else Answer(200, {"code": 1})
            case "POST", ["status"]:
                jobs = filter(None, map(self.job, call.json["task_ids"]))
                return self.ok(result=list(map(self.summary, jobs)))
            case "POST", ["fullreport"]:
                job = self.job(call.json["task_id"])
                return self.ok(result=self.report(job["urls"])) if job else Answer(200, {"code": 1})
            case "GET", ["list", page]:
                jobs = self.jobs[::-1][int(page) * self.page_size :][: self.page_size]
                last_page = max(0, len(self.jobs) - 1) // self.page_size
                return self.ok(result=list(map(self.summary, jobs)), last_page=last_page)
        return self.breach("no such call", Answer(404))

    def ok(self, **fields):
        return Answer(200, {"code": 0, **fields})

    def summary(self, job):
        return {
            "id": str(job["id"]),
            "title": job["name"],
            "size": len(job["urls"]),
            "is_completed": not self.working,
            "check_after": self.check_after and self.check_after.isoformat(),
        }

    def report(self, urls):
        return {
            "indexed_links": [{"url": url, "title": "Page"} for url in urls if url in self.indexed],
            "unindexed_links": [
                {"url": url, "error_code": self.error_codes.get(url, 0)}
                for url in urls
                if url not in self.indexed
            ],
        }


class RapidService(PaidStandIn):
    """A project that is no longer `working` has `status`."""

    kind = "rapidurlindexer"
    max_urls = 9_999
    status = "submitted"
    report_is_ready = True

    def serve(self, call):
        if call.headers.get("User-Agent", "curl").startswith(("python-", "curl")):
            return self.breach("default User-Agent", Answer(403, "<html>Forbidden</html>"))
        if call.headers["X-API-Key"] != self.api_key:
            return Answer(401, {"message": "Invalid API key"})
        match call.method, call.path.split("/")[1:]:
            case "GET", ["credits", "balance"]:
                return Answer(200, {"credits": self.balance})
            case "POST", ["projects"]:
                if not self.is_well_formed(call):
                    return self.breach("malformed project", Answer(400, {"message": "Invalid"}))
                if self.refused.intersection(call.json["urls"]):
                    return Answer(400, {"message": "Invalid URLs"})
                name = re.sub(r"[^A-Za-z0-9 ]", "", call.json["project_name"])
                if job := self.bill(name, call.json["urls"]):
                    return Answer(201, {"project_id": job["id"]})
                return Answer(403, {"message": "Insufficient credits"})
            case "GET", ["projects", "list"]:
                projects = [{"id": job["id"], "name": job["name"]} for job in self.jobs]
                return Answer(200, {"projects": projects})
            case "GET", ["projects", number, *_] if not self.job(number):
                return Answer(404, {"message": "Project not found"})
            case "GET", ["projects", number]:
                urls = self.job(number)["urls"]
                status = "pending" if self.working else self.status
                return Answer(200, {"status": status, "urls": urls, "submitted_links": len(urls)})
            case "GET", ["projects", number, "report"] if "json" in call.headers["Accept"]:
                if not self.report_is_ready:
                    return Answer(425, {"message": "Too early"})
                rows = [
                    {"url": url, "status": "indexed" if url in self.indexed else "not_indexed"}
                    for url in self.job(number)["urls"]
                ]
                return Answer(200, {"urls": rows})
        return self.breach("no such call", Answer(404))


def refusal(status, code, **details):
    error = {"code": code, "message": "Refused", **({"details": details} if details else {})}
    return Answer(status, {"success": False, "error": error})


class UpstreamService(PaidStandIn):
    """API v2. It skips URLs in `recent`, keeps those in `slow` open, and fails `/fail`."""

    kind = "crawlme"
    max_urls = 1000
    rate_limit = 10_000

    def __init__(self, balance=1_000_000):
        self.recent = set()
        self.slow = set()
        self.counted = []
        super().__init__(balance)

    def serve(self, call):
        if call.headers["Authorization"] != f"Bearer {self.api_key}":
            return refusal(401, "UNAUTHENTICATED")
        self.counted = [moment for moment in self.counted if moment > time.time() - 60]
        if len(self.counted) >= self.rate_limit:
            answer = self.breach("over the rate limit", refusal(429, "RATE_LIMITED"))
        else:
            self.counted.append(time.time())
            answer = self.route(call)
        answer.headers["X-RateLimit-Remaining"] = self.rate_limit - len(self.counted)
        answer.headers["X-RateLimit-Reset"] = ceil(self.counted[0] + 60)
        return answer

    def route(self, call):
        match call.method, call.path.split("/")[1:]:
            case "GET", ["api", "v2", "balance"]:
                return self.ok(balance=float(self.balance))
            case "GET", ["api", "v2", "batches", number, *_] if not self.job(number):
                return refusal(404, "NOT_FOUND")
            case "POST", ["api", "v2", "submissions"] if "Idempotency-Key" in call.headers:
                return self.submit(call.headers["Idempotency-Key"], call.json["urls"])
            case "GET", ["api", "v2", "submissions"]:
                rows = [
                    {"batch_id": job["id"], "url": url, "submitted_at": job["at"]}
                    for job in reversed(self.jobs)
                    for url in job["urls"]
                ]
                return self.page_of(rows, call)
            case "GET", ["api", "v2", "batches", number]:
                rows = self.rows(number)
                pending = sum(row["status"] == "PROCESSING" for row in rows)
                return self.ok(total=len(rows), pending=pending)
            case "GET", ["api", "v2", "batches", number, "submissions"]:
                return self.page_of(self.rows(number), call)
        return self.breach("no such call", refusal(404, "NOT_FOUND"))

    def page_of(self, rows, call):
        size = min(int(call.query["per_page"]), 100)
        return self.ok(submissions=rows[(int(call.query["page"]) - 1) * size :][:size])

    def submit(self, key, urls):
        if len(urls) > self.max_urls:
            return refusal(422, "BATCH_LIMIT_EXCEEDED", maximum_batch_size=self.max_urls)
        for job in self.jobs:
            if job["name"] == key and job["request"] != urls:
                return refusal(409, "IDEMPOTENCY_CONFLICT", batch_id=job["id"])
            if job["name"] == key:
                return self.ok(batch_id=job["id"], replayed=True, invalid=[], duplicates=[])
        skipped = {
            "invalid": [url for url in urls if url in self.dropped],
            "duplicates": [url for url in urls if url in self.recent],
        }
        if not set(urls) - self.dropped - self.recent:
            return refusal(422, "NO_VALID_URLS", **skipped)
        if not (job := self.bill(key, [url for url in urls if url not in self.recent])):
            return refusal(402, "INSUFFICIENT_CREDITS", balance=self.balance)
        job["request"] = urls
        return self.ok(201, batch_id=job["id"], replayed=False, **skipped)

    def rows(self, number):
        return [{"url": url, "status": self.status(url)} for url in self.job(number)["urls"]]

    def status(self, url):
        if self.working or url in self.slow:
            return "PROCESSING"
        return "FAILED" if "/fail" in url else "SUCCESS"

    def ok(self, status=200, **data):
        return Answer(status, {"success": True, "data": data})
