import os
import pty
import re
import subprocess
import sys
import termios

import pytest

from tests.client.conftest import CREDITS, urls
from tests.support.sitemaps.site import html_page
from tests.support.stand_in import Answer
from tests.support.stores import wait_until

pytestmark = pytest.mark.once

HTML = {"Content-Type": "text/html"}
PROGRAM = [sys.executable, "-m", "crawlme_client"]


@pytest.fixture(params=["urls", "file", "stdin", "sitemap"])
def three_urls(request, site, tmp_path):
    """The words that name them, and standard input."""
    listed = [site.at(path) for path in ("/a", "/b", "/c")]
    table = "\r\n".join(["Title;URL", *(f"Grüße;{url}" for url in listed)]).encode("utf-16")
    (tmp_path / "export.csv").write_bytes(table)
    site.lists("/sitemap.xml", "/a", "/b", "/c")
    words = {"file": tmp_path / "export.csv", "stdin": "-", "sitemap": site.at("/sitemap.xml")}
    return [words[request.param]] if request.param in words else listed, table


def test_each_kind_of_input_keeps_to_dry_run_maximum_and_key(run, three_urls, spent, customer):
    words, table = three_urls

    def submit(*options):
        return run("submit", *words, "--idempotency-key", "deploy-7", *options, stdin=table)

    assert submit("--dry-run")[:2] == (
        0,
        "This would submit 3 URLs for 3 credits. Nothing was charged.\n",
    )
    too_much = submit("--max-cost", 2, "--json")
    assert (too_much.code, too_much.json["error"]["code"], spent()) == (4, "TOO_EXPENSIVE", 0)
    assert customer("GET", "imports?status=READY")["imports"] == []

    assert submit("--max-cost", 3)[:2] == (0, "Submitted 3 URLs for 3 credits.\n")
    assert submit("--max-cost", 3).out.startswith("An earlier request submitted 3 URLs")
    wait_until(lambda: len(customer("GET", "submissions")["submissions"]) == 3)
    duplicates = run("submit", *words, "--json", "--wait", stdin=table)
    assert (duplicates.code, duplicates.json["duplicates"], spent()) == (0, 3, 3)


def test_a_failed_url_fails_the_job_and_status_says_why(run, spent):
    ran = run("submit", "-", "--wait", stdin="\n".join([*urls(1), *urls(1, "fail")]).encode())
    status = run(*re.search(r"crawlme-client (status .*)", ran.err)[1].split(), "--json")

    assert (ran.code, status.code, spent()) == (1, 1, 1)
    assert "2 URLs: 1 successful, 1 failed and refunded.\nhttps://example.com/fail/0\t" in ran.out
    assert "/fail" in status.json["failures"][0]["reason"]


def test_a_table_with_two_columns_of_urls_asks_which(run, spent):
    table = b"Source,Target\nhttps://example.com/from,https://example.com/to\n"

    asked = run("submit", "-", stdin=table)

    assert (asked.code, "2. Target" in asked.err, spent()) == (3, True, 0)
    assert (run("submit", "-", "--column", "Target", stdin=table).code, spent()) == (0, 1)


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("submit urls.csv", 2, "There is no file urls.csv"),
        ("submit https://example.com/a https://example.com/sitemap.xml", 2, "by itself"),
        ("submit - --delete", 2, "--delete does not go with a file"),
        ("submit --changed -", 2, "public address"),
        ("submit --changed example.com --spread-days 0", 2, "does not go with --changed"),
        ("submit ftp://example.com/a", 1, "It is invalid"),
        ("submit -", 0, "The input is empty"),
        (f"submit {os.devnull}", 3, "The file is empty"),
        ("submit https://example.com/a --engine altavista", 3, "google"),
        ("submit https://example.com/a --spread-days 0", 3, "spread_days"),
        ("status 999999", 3, "There is no batch 999999"),
        ("status what", 2, "Give batch ids"),
        ("pages example.org", 3, "no site example.org"),
        ("scrape https://example.com/ --max-cost 0.5", 4, "Nothing was charged"),
    ],
)
def test_a_mistake_is_named_and_free(run, spent, words, code, said):
    ran = run(*words.split())

    assert (ran.code, spent()) == (code, 0)
    assert said in ran.err


def test_the_other_endings_have_codes_of_their_own(run, relay, spent, monkeypatch):
    assert run("submit", *urls(2), "--spread-days", 2, "--timeout", 0).code == 6
    assert run("submit", *urls(CREDITS, "dear"), "--max-cost", 1000).code == 4
    assert spent() == 2

    relay.meddle = lambda call: relay.forward(call) and Answer(504)
    lost = run("submit", *urls(1, "lost"))
    relay.meddle = relay.forward
    again = run("submit", *urls(1, "lost"), *lost.err.split()[-2:], "--json")
    assert (lost.code, again.json["replayed"], spent()) == (5, True, 3)

    assert run("balance").out == "197 credits\n"
    monkeypatch.setenv("CRAWLME_API_KEY", "uidx_wrong")
    assert run("balance").code == 3
    monkeypatch.delenv("CRAWLME_API_KEY")
    assert run("balance").code == 2


def test_a_crawl_and_its_submission_share_one_maximum(run, site, spent, customer):
    site["/"] = Answer(200, '<a href="/a">A</a> <a href="/b">B</a> <a href="/c">C</a>', HTML)
    customer("POST", "sites", {"url": site.at("")})

    dry = run("crawl", site.at("/"), "--dry-run", "--max-pages", 50, "--json")
    assert (dry.json, spent()) == ({"dry_run": True, "cost": 50}, 0)

    ran = run("crawl", site.at("/"), "--format=markdown", "--submit", "--max-cost", 7, "--json")
    crawl_id = ran.json["crawl"]["crawl_id"]
    assert (ran.code, spent()) == (4, 4)
    assert run("crawl", crawl_id).out.split() == [site.at(p) for p in ("/", "/a", "/b", "/c")]
    assert "[A]" in run("crawl", crawl_id, "--json").json["results"][0]["content"]
    assert "completed, with 4 URLs from 4 pages, for 4 credits" in run("status", crawl_id).out

    assert (run("crawl", crawl_id, "--submit", "--dry-run").code, spent()) == (0, 4)
    assert (run("crawl", crawl_id, "--submit", "--max-cost", 4).code, spent()) == (0, 8)
    wait_until(lambda: len(run("pages", "shop.example.com", "--json").json["pages"]) == 4)
    assert f"{site.at('/a')}\tunknown" in run("pages", site.at("/"), "--status", "unknown").out
    assert run("pages", "shop.example.com", "--cause", "noindex").out == ""


def test_a_scrape_prints_the_page_or_fails(run, site, spent):
    site["/tea"], site["/down"] = html_page("Grüße"), Answer(500)

    assert (run("scrape", site.at("/tea"), "--dry-run").code, site.calls) == (0, [])
    assert "Grüße" in run("scrape", site.at("/tea")).out
    failed = run("scrape", site.at("/down"))
    assert (failed.code, failed.out, "HTTP 500" in failed.err, spent()) == (1, "", True, 1)


def test_a_terminal_gets_a_progress_bar(customer):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))

    subprocess.run([*PROGRAM, "submit", *urls(1)], stderr=terminal, check=True)

    assert b"Submitting" in os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)


def test_help_loads_nothing_heavy(customer):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"]

    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert "crawlme_client.client" in loaded
    assert not re.search(r"\| +(requests|tqdm|mcp|django|standardwebhooks)$", loaded, re.MULTILINE)
