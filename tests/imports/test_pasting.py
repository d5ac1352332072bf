"""Pasted text gives what an upload of it gives: the URLs that were meant, or a question."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refusal
from imports.sources import pasting
from submissions.ordering.screening import read_entries
from tests.imports.support import previewed, staged_urls

pytestmark = pytest.mark.once

A, B, NOTE = "https://example.com/a", "https://example.com/b", "https://other.example/note"
SITEMAP = f"""<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<url><loc>{A}</loc></url><url><loc>{B}</loc></url></urlset>"""


def urls(text, *columns):
    entries = pasting.read(text, columns).entries
    return read_entries(entries, entries)[0]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\r\n\r\n{B}\r\n",
        f"\ufeff{A}\xa0\n  {B}",
        f"{A} {B}",
        f"{A}, {B}",
        f"{A};{B}",
        f"{A},\n{B},",
        f'"{A}"\n"{B}"',
        f'"{A}",\n"{B}"',
        f"- {A}\n• {B}",
        f"1. {A}\n2) {B}",
        f"> {A}\n> <{B}>",
        f"URL\n{A}\n{B}",
        f"Report for March\n\nTitle\tURL\tClicks\nShoes, red\t{A}\t3\nHats\t{B}\t4",
        f"example.com\t{A}\nexample.com\t{B}",
        f"URL,Last crawled\n{A},2026-03-01\n{B},2026-03-02",
        f"URL,Title,\n{A},Shoes,\n{B},Hats,",
        f"URL\tNotes\n{A}\tsee {NOTE}\n{B}\tlike {NOTE}",
        f"{A};200\n{B};404",
        f"Hi Anna,\n\nplease send {A} and (when you can) {B}.\n\nThanks, Bo",
        f"{A} and {B}.",
        f"{A}\nhttps://exa mple.com/c\nhttps://example,com/d\n{B}",
        json.dumps([A, B]),
        json.dumps([A, B], indent=2).replace("/", "\\/"),
        json.dumps({"pages": [{"url": A, "title": "Shoes"}, {"url": B, "clicks": 3}]}),
        f'{{"url": "{A}"}}\n{{"url": "{B}"}}\n',
        str([A, B]),
        SITEMAP,
    ],
)
def test_a_list_is_read_as_people_paste_it_and_as_its_upload_is(account, text):
    assert urls(text) == [A, B]
    assert staged_urls(previewed(account, text, "list.txt")) == [A, B]


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/red,blue",
        "https://example.com/wiki/Mercury_(planet)",
        "https://example.com/Annual Report.pdf",
        "https://example.com/web/2020/https://example.com/",
        "https://example.com/?images=https://a.test/1,https://a.test/2",
    ],
)
@pytest.mark.parametrize("frame", ["{}", "Hello Anna,\n{}\nThanks", "URL\tNote\n{}\tnew"])
def test_a_url_is_left_whole(url, frame):
    assert urls(frame.format(url)) == [url.replace(" ", "%20")]


@pytest.mark.parametrize(
    "text", ["https://exa mple.com/b", "https://example,com/c", "see https://exa mple.com/b"]
)
def test_a_mistyped_host_is_invalid(text):
    reading = pasting.read(text)

    assert (urls(text), len(reading.entries + reading.rejected)) == ([], 1)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        (f"Referring page URL\tTarget URL\n{A}\t{B}", [A]),
        (f"URL\tNotes\n{A}\t{NOTE}\n{B}\tnew", [A, B]),
        (f"{A},200\n{B},404", [A, B]),
        (f"{A},Home", [A]),
        (f"{A},home\n{B},shop", [A, B]),
        (f"{A},Home\n{B},Shop\n{NOTE}", [A, B, NOTE]),
        (f"{A} is our new page", [A]),
        (f"{A} - the new page\n{B} (updated)", [A, B]),
        (json.dumps([{"from": A, "to": B}]), [A]),
    ],
)
def test_text_that_can_mean_different_urls_is_asked_about(account, text, meant):
    asked = pasting.read(text)

    assert (asked.entries, len(asked.columns)) == ([], 2)
    assert asked.columns == previewed(account, text, "list.txt").columns
    assert urls(text, 1) == meant


@pytest.mark.parametrize("text", [f"Send {A}, {B}.", f"[Shoes]({A}), or Hats<{B}>"])
def test_a_sentence_with_commas_can_be_read_as_one(text):
    assert not pasting.read(text).chosen
    assert urls(text, "Every URL among the words") == [A, B]


def test_a_choice_that_was_made_for_other_text_is_dropped():
    assert urls(A, 2) == [A]


@given(st.lists(st.sampled_from([A, "http://", *'\t\n\r,;|" <>()[].\0', "URL", "7"])).map("".join))
def test_any_text_is_read_or_refused(text):
    with suppress(Refusal):
        assert pasting.read(text, ["all"]).chosen


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x\n" * (pasting.MAX_LINES + 1), "Import it as a file"),
        ("example.com/a", "Write “example.com/a” in full"),
        (f"<sitemapindex><sitemap><loc>{A}</loc></sitemap></sitemapindex>", "as a sitemap"),
    ],
    ids=["long", "no scheme", "index"],
)
def test_text_that_cannot_be_read_says_why(text, cause):
    with pytest.raises(Refusal, match=cause):
        pasting.read(text)
