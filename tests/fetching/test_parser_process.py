"""The process that parses a crawl's pages."""

import subprocess
import sys

import psutil
import pytest

from fetching.html import parser
from tests.crawls.site import page, tree

pytestmark = pytest.mark.once
FAILS_ON_POISON = """
import itertools, os
from fetching.html import parser_process
parse = parser_process.Html
parser_process.Html = lambda body, *more: {} if b"poison" in body else parse(body, *more)
parser_process.FATAL_SECONDS = 0.2
parser_process._serve()
"""


def parsers():
    alive = (child for child in psutil.Process().children() if child.status() != "zombie")
    return [child for child in alive if tuple(child.cmdline()) == parser.COMMAND]


@pytest.mark.parametrize("fault", ["os._exit(1)", "any(itertools.repeat(0))"])
def test_a_page_that_crashes_or_hangs_it_fails_alone_and_unbilled(
    crawler, site, monkeypatch, fault
):
    monkeypatch.setattr(parser, "COMMAND", (sys.executable, "-c", FAILS_ON_POISON.format(fault)))
    site.pages = tree(13) | {"/5": page(head="poison")}

    crawl = crawler.run()

    assert (crawl.ending, crawl.pages, crawler.spent) == (("completed", None), (13, 1), 12)
    assert crawl.rows["/5"]["problem"] == "we could not read it"


def test_a_parser_that_is_killed_loses_no_page_and_none_outlives_the_crawl(crawler, site):
    def kill_the_parser(call):
        (process,) = parsers()
        process.kill()
        return tree(13)["/2"]

    site.pages = tree(13) | {"/2": kill_the_parser}

    assert (crawler.run().pages, crawler.spent) == ((13, 0), 13)
    assert sorted(site.requested) == sorted(site.pages)
    assert parsers() == []


def test_a_parser_that_cannot_start_ends_the_crawl_unbilled(crawler, site, monkeypatch):
    monkeypatch.setattr(parser, "COMMAND", ("/no/such/python",))
    site.pages = tree(2)

    assert (crawler.run()["status"], crawler.spent) == ("failed", 0)


def test_a_parser_ends_with_its_worker():
    assert subprocess.run(parser.COMMAND, input=b"", timeout=60, check=False).returncode == 0
