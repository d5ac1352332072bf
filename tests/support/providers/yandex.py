import re
import uuid
from collections import Counter
from urllib.parse import unquote, urlsplit

from tests.support.providers.base import ProviderStandIn
from tests.support.stand_in import Answer

USER = 4711


def error(status, code):
    return Answer(status, {"error_code": code, "error_message": "Refused"})


def host_id(site):
    parts = urlsplit(site)
    return f"{parts.scheme}:{parts.hostname}:{parts.port or {'http': 80}.get(parts.scheme, 443)}"


class YandexWebmaster(ProviderStandIn):
    """`sites` are the verified ones. A task ends when asked about, unless `working` is set.

    It fails if its URL holds `/fail`.
    """

    kind = "yandex"

    def __init__(self, *sites, quota=150):
        self.sites = list(sites)
        self.quota = quota
        self.used = Counter()
        self.tasks = {}
        self.working = False
        super().__init__()

    def serve(self, call):
        if call.headers["Authorization"] != f"OAuth {self.api_key}":
            return error(403, "INVALID_OAUTH_TOKEN")
        hosts = {host_id(site): site for site in self.sites}
        if call.path == "/user":
            return Answer(200, {"user_id": USER})
        if call.path == f"/user/{USER}/hosts":
            listed = [
                {"host_id": host_id(site), "ascii_host_url": site, "verified": site in self.sites}
                for site in (*self.sites, "https://unverified.example/")
            ]
            return Answer(200, {"hosts": listed})
        if not (path := re.fullmatch(rf"/user/{USER}/hosts/([^/]+)/recrawl/(.+)", call.path)):
            return self.breach("no such path", error(404, "RESOURCE_NOT_FOUND"))
        if not (site := hosts.get(unquote(path[1]))):
            return error(404, "HOST_NOT_VERIFIED")
        match call.method, path[2].split("/"):
            case "POST", ["queue"] if call.headers.get_content_type() == "application/json":
                return self.add(site, **call.json)
            case "GET", ["queue"]:
                tasks = [task for task in self.tasks.values() if task["url"].startswith(site)]
                page = tasks[int(call.query.get("offset", 0)) :][: int(call.query.get("limit", 50))]
                return Answer(200, {"tasks": page})
            case "GET", ["queue", task_id]:
                if not (task := self.tasks.get(task_id)):
                    return error(404, "TASK_NOT_FOUND")
                if not self.working:
                    task["state"] = "FAILED" if "/fail" in task["url"] else "DONE"
                return Answer(200, task)
            case "GET", ["quota"]:
                left = self.quota - self.used[site]
                return Answer(200, {"daily_quota": self.quota, "quota_remainder": left})
        return self.breach("no such call", error(405, "METHOD_NOT_ALLOWED"))

    def add(self, site, url):
        if not url.startswith(site):
            return error(400, "INVALID_URL")
        if any(
            (task["url"], task["state"]) == (url, "IN_PROGRESS") for task in self.tasks.values()
        ):
            return error(409, "URL_ALREADY_ADDED")
        if self.used[site] >= self.quota:
            return error(429, "QUOTA_EXCEEDED")
        self.used[site] += 1
        self.taken.append(url)
        task_id = str(uuid.uuid4())
        self.tasks[task_id] = {"task_id": task_id, "url": url, "state": "IN_PROGRESS"}
        return Answer(202, {"task_id": task_id, "quota_remainder": self.quota - self.used[site]})
