"""The Crawl API as a test uses it, with the worker run in the test's own process."""

import json

from crawls.tasks import CRAWLING


class Crawler:
    def __init__(self, api, site):
        self.api, self.site = api, site

    def post(self, path="/", key=None, **body):
        headers = {} if key is None else {"Idempotency-Key": key}
        body = {"url": self.site.at(path), "max_items": 1000, "max_pages": 1000, **body}
        return self.api.post("/v1/crawls", json.dumps(body), headers=headers)

    def start(self, path="/", **body):
        response = self.post(path, **body)
        assert response.status_code == 202, response.content
        return response.json()["crawl_id"]

    def read(self, crawl_id, **query):
        response = self.api.get(f"/v1/crawls/{crawl_id}", query)
        assert response.status_code == 200, response.content
        return Reading(response.json(), self.site)

    def run(self, path="/", **body):
        crawl_id = self.start(path, **body)
        CRAWLING.run_due()
        return self.read(crawl_id, include="details", limit=10_000)

    def act(self, crawl_id, action, **body):
        return self.api.post(f"/v1/crawls/{crawl_id}/{action}", json.dumps(body) if body else "")

    def download(self, crawl_id, **query):
        response = self.api.get(f"/v1/crawls/{crawl_id}/download", query)
        return [json.loads(line) for line in response.getvalue().decode().splitlines()]

    @property
    def spent(self):
        return 1000 - self.api.balance


class Reading(dict):
    def __init__(self, document, site):
        super().__init__(document)
        self.id = self["crawl_id"]
        self.paths = [row["url"].removeprefix(site.origin()) for row in self["results"]]
        self.rows = dict(zip(self.paths, self["results"], strict=True))
        self.ending = (self["status"], self.get("stop_reason") or self.get("error", {}).get("code"))
        self.pages = (self["coverage"]["pages_fetched"], self["coverage"]["pages_failed"])


def problem(response):
    body = response.json()
    assert response["Content-Type"] == "application/problem+json"
    assert set(body) == {"code", "title", "detail", "status", "instance"}
    assert body["status"] == response.status_code
    return response.status_code, body["code"]
