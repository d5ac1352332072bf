import json
import re
from functools import partial

import pytest
from django.test import Client

from accounts.models import Account
from core.options import set_option
from crawls import starting
from crawls.api import base
from crawls.models import Crawl
from crawls.tasks import CRAWLING
from tests.crawls.client import Crawler, problem
from tests.crawls.site import HTML, page, tree
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.stand_in import Answer

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


def test_a_crawl_from_start_to_end_has_exactly_the_documented_fields(crawler, api, site):
    site.pages = {"/": page("/a", "/b", "/a")}

    response = api.post("/v1/crawls", {"url": site.at(), "depth": 1})

    started = response.json()
    assert response.status_code == 202
    assert response["Location"] == f"/v1/crawls/{started['crawl_id']}"
    assert re.fullmatch("c_[0-9A-Z]{26}", started["crawl_id"])
    assert TIME.fullmatch(started["created_at"])
    assert started == {
        "crawl_id": started["crawl_id"],
        "status": "running",
        "url": site.at(),
        "depth": 1,
        "max_items": 10,
        "max_pages": 10,
        "discovery": ["links"],
        "extract_calls": 0,
        "coverage": {"pages_fetched": 0, "pages_failed": 0, "items_found": 0},
        "duplicates_removed": 0,
        "created_at": started["created_at"],
    }
    CRAWLING.run_due()
    ended = api.get(response["Location"]).json()
    assert TIME.fullmatch(ended.pop("finished_at"))
    assert ended == started | {
        "status": "completed",
        "coverage": {"pages_fetched": 1, "pages_failed": 0, "items_found": 2},
        "duplicates_removed": 1,
        "results": [{"url": site.at("/a")}, {"url": site.at("/b")}],
        "next_cursor": None,
    }
    assert crawler.spent == 1


@pytest.mark.once
def test_bad_values_are_refused_by_name_and_cost_nothing(crawler):
    bad = {
        "url": [None, "", 7],
        "depth": [0, 100_001, "2", True, 1.5, 10**400],
        "max_items": [0, 100_001, []],
        "max_pages": [-1, 1e300],
        "include_patterns": ["/a", [1], [""], ["\0"], ["\ud800"], ["a"] * 101],
        "exclude_patterns": [{}, ["x" * 2049]],
        "follow_patterns": [[None]],
        "output_format": ["pdf", "", ["html"]],
        "discovery": ["links", [], ["links", {}]],
    }
    for name, values in bad.items():
        for value in values:
            response = crawler.post(**{name: value})
            assert problem(response) == (422, "invalid_parameter"), (name, value)
            assert name in response.json()["detail"]
    assert (crawler.spent, Crawl.objects.count()) == (0, 0)


@pytest.mark.once
def test_the_start_url_must_be_public(crawler, site, monkeypatch):
    hosts = ["127.0.0.1", "2130706433", "[::1]", "localhost", "app.localhost", "u:p@a.example.com"]
    urls = [f"http://{host}:{site.port}/" for host in hosts]
    urls += ["ftp://shop.example.com/", "shop.example.com", site.at("/" + "x" * 2048)]
    for url in [*urls, site.at("/\0"), site.at("/\ud800")]:
        assert problem(crawler.post(url=url)) == (422, "invalid_start_url"), url

    monkeypatch.setattr(starting.addresses, "pinned_address", lambda host: None)
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: [(2, 1, 6, "", ("127.0.0.1", 0))])
    assert problem(crawler.post()) == (422, "invalid_start_url")
    assert site.calls == []


@pytest.mark.once
def test_malformed_requests(crawler, api):
    path = f"/v1/crawls/{crawler.start()}"
    refusals = [
        (api.post("/v1/crawls", "{"), 400, "invalid_request"),
        (api.post("/v1/crawls", "[]"), 400, "invalid_request"),
        (crawler.post(key="k" * 256), 400, "invalid_request"),
        (api.get("/v1/crawls?limit=101"), 400, "invalid_request"),
        (api.get("/v1/crawls?cursor=x"), 400, "invalid_request"),
        (crawler.post(**{"\ud800": 1}), 400, "unknown_parameter"),
        (api.post("/v1/crawls?depth=1", {}), 400, "unknown_parameter"),
        (api.get(f"{path}?page=2"), 400, "unknown_parameter"),
        (api.get(f"{path}/download?limit=1"), 400, "unknown_parameter"),
        (api.post(f"{path}/stop", {"now": True}), 400, "unknown_parameter"),
        (api.get(f"{path}?cursor=%00"), 400, "invalid_cursor"),
        (api.get(f"{path}?limit=10001"), 400, "invalid_parameter"),
        (api.get(f"{path}?limit=x"), 400, "invalid_parameter"),
        (api.get(f"{path}?include=all"), 400, "invalid_parameter"),
        (api.get(f"{path}/contents/p_1?download=maybe"), 400, "invalid_parameter"),
        (api.get(f"{path}/contents/p_1"), 404, "content_not_found"),
        (api.get(f"{path}/contents/%00"), 404, "content_not_found"),
        (api.get("/v1/crawls/%00"), 404, "crawl_not_found"),
        (api.get("/v1/other"), 404, "not_found"),
        (api.delete(path), 405, "method_not_allowed"),
    ]
    assert [problem(row[0]) for row in refusals] == [row[1:] for row in refusals]
    assert crawler.post(key="k" * 255).status_code == 202


@pytest.mark.once
def test_access(crawler, api, account, monkeypatch):
    anyone = Client()
    assert anyone.get("/v1/crawls", headers={"X-API-Key": api.key}).status_code == 200
    assert anyone.get("/v1/crawls/", {"apikey": api.key}).status_code == 200
    assert anyone.get("/api/v2/balance", {"apikey": api.key}).status_code == 401
    assert problem(anyone.get("/v1/crawls")) == (401, "unauthenticated")
    assert problem(anyone.get("/v1/crawls?apikey=wrong")) == (401, "unauthenticated")
    assert problem(Api(AccountFactory(api_access=False)).get("/v1/crawls")) == (403, "forbidden")
    broke = Crawler(Api(AccountFactory(credits=0.99)), crawler.site)
    assert problem(broke.post()) == (402, "payment_required")

    assert api.get("/v1/crawls")["X-RateLimit-Limit"] == "600"
    monkeypatch.setattr(base, "REQUESTS_PER_MINUTE", 3)
    assert problem(api.get("/v1/crawls")) == (429, "rate_limited")
    assert api.get("balance")["X-RateLimit-Remaining"] == "59"
    set_option("maintenance", True)
    assert problem(api.get("/v1/crawls")) == (503, "maintenance")


@pytest.mark.once
def test_a_fault_is_a_problem_whose_instance_is_in_the_log(crawler, monkeypatch, caplog):
    monkeypatch.setattr(starting.tasks, "wake", lambda name: 1 / 0)

    response = crawler.post()

    assert problem(response) == (500, "internal_error")
    assert response.json()["instance"] in caplog.text
    assert crawler.spent == 0


def test_another_account_sees_nothing(crawler, site):
    site.pages = tree(2)
    path = f"/v1/crawls/{crawler.run(output_format='html').id}"
    other = Api(AccountFactory())

    for ending in ("", "/download", "/contents/p_1"):
        assert problem(other.get(path + ending)) == (404, "crawl_not_found")
    for ending in ("/stop", "/submit"):
        assert problem(other.post(path + ending, "")) == (404, "crawl_not_found")
    assert other.get("/v1/crawls").json() == {"crawls": []}


def test_a_key_starts_one_crawl_even_in_a_race(crawler):
    set_option("active_crawls", 1)

    responses = race(*[partial(crawler.post, key="nightly run #1")] * 5)

    assert {response.status_code for response in responses} == {202}
    assert len({response.json()["crawl_id"] for response in responses}) == 1
    assert Crawl.objects.count() == 1
    assert problem(crawler.post(key="nightly run #1", depth=2)) == (422, "idempotency_key_reused")
    assert (
        Crawler(Api(AccountFactory()), crawler.site).post(key="nightly run #1").status_code == 202
    )


def test_three_crawls_at_once_even_in_a_race(crawler, account):
    responses = race(*[crawler.post] * 7)

    refused = [response for response in responses if response.status_code != 202]
    assert [problem(response) for response in refused] == [(429, "too_many_crawls")] * 4
    assert refused[0]["Retry-After"] == "30"
    crawler.act(Crawl.objects.first().public_id, "stop")
    assert [crawler.post().status_code for _ in range(2)] == [202, 429]
    Account.objects.filter(pk=account.pk).update(active_crawls=4)
    assert [crawler.post().status_code for _ in range(2)] == [202, 429]


def test_the_list_pages_newest_first(crawler, api):
    ids = [crawler.start() for _ in range(3)]

    first = api.get("/v1/crawls?limit=2").json()
    last = api.get("/v1/crawls", {"limit": 2, "cursor": first["next_cursor"]}).json()

    assert [row["crawl_id"] for row in first["crawls"] + last["crawls"]] == ids[::-1]
    assert "next_cursor" not in last
    assert "results" not in first["crawls"][0]


def test_a_cursor_returns_each_url_once_and_only_for_its_crawl(crawler, api, site):
    site.pages = tree(7)
    crawl_id = crawler.start()
    cursor = crawler.read(crawl_id)["next_cursor"]
    assert crawler.read(crawl_id, cursor=cursor)["next_cursor"] == cursor
    CRAWLING.run_due()

    reads = []
    while cursor:
        reading = crawler.read(crawl_id, cursor=cursor, limit=2)
        reads.append(reading.paths)
        used, cursor = cursor, reading["next_cursor"]

    assert sorted(path for paths in reads for path in paths) == [f"/{n}" for n in range(1, 7)]
    assert len(reads) == 3
    assert problem(api.get(f"/v1/crawls/{crawler.run().id}?cursor={used}"))[1] == "invalid_cursor"


def test_stored_pages_are_served_as_utf8_and_never_run(crawler, api, site):
    text = "<title>Café\u2028</title><script>alert(1)</script>\x85\u2029\0"
    site.pages = {
        "/": page("/a", "/old", "/gone", "/big.pdf"),
        "/a": Answer(200, text, HTML),
        "/old": Answer(200, "<p>café €".encode("cp1252"), {"Content-Type": "text/html"}),
    }
    crawl = crawler.run(output_format="html", depth=1, render="never")

    shown = api.get(crawl.rows["/a"]["content_url"], headers={"Accept": "application/json"})
    saved = api.get(crawl.rows["/old"]["content_url"], {"download": "true"})
    download = api.get(f"/v1/crawls/{crawl.id}/download")

    assert (shown.text, shown["Content-Type"]) == (text, "text/html; charset=utf-8")
    assert shown["Content-Security-Policy"].startswith("sandbox;")
    assert (saved.text, saved["Content-Disposition"][:11]) == ("<p>café €", "attachment;")
    assert "content_url" not in crawl.rows["/gone"]
    assert download["X-Crawl-Status"] == "completed"
    assert download["Content-Disposition"] == f'attachment; filename="{crawl.id}.jsonl"'
    assert list(map(json.loads, download.getvalue().decode().splitlines())) == [
        {"url": site.at("/a"), "content_status": "fetched", "content": text},
        {"url": site.at("/old"), "content_status": "fetched", "content": "<p>café €"},
        {"url": site.at("/gone"), "content_status": "failed"},
        {"url": site.at("/big.pdf"), "content_status": "failed"},
    ]


@pytest.mark.once
def test_markdown_has_absolute_links(crawler, api, site):
    site.pages = {"/": page("/d/a"), "/d/a": Answer(200, "<h1>Tea</h1><a href=b>more</a>", HTML)}

    crawl = crawler.run(output_format="markdown", depth=1)

    response = api.get(crawl.rows["/d/a"]["content_url"])
    assert response["Content-Type"] == "text/markdown; charset=utf-8"
    assert response.text.strip() == f"# Tea\n\n[more]({site.at('/d/b')})"


@pytest.mark.once
def test_the_openapi_document_lists_every_endpoint(api):
    paths = api.get("openapi.json").json()["paths"]

    assert {(path, verb) for path in paths if path.startswith("/v1") for verb in paths[path]} == {
        ("/v1/crawls", "post"),
        ("/v1/crawls", "get"),
        ("/v1/crawls/{crawl_id}", "get"),
        ("/v1/crawls/{crawl_id}/download", "get"),
        ("/v1/crawls/{crawl_id}/contents/{content_id}", "get"),
        ("/v1/crawls/{crawl_id}/stop", "post"),
        ("/v1/crawls/{crawl_id}/submit", "post"),
        ("/v1/scrape", "post"),
    }
