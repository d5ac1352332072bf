import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refusal
from imports.pasting import MAX_LINES, readings

pytestmark = pytest.mark.once

A, B = "https://example.com/a", "https://example.com/b"


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\r\n\r\n{B}\r\n",
        f"\ufeff{A}\xa0\n  {B}",
        f"{A} {B}",
        f"{A}, {B}",
        f"{A};{B}",
        f"{A},\n{B},",
        f"{A}\t{B}",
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
        f"{A};200\n{B};404",
        f"Hi Anna,\n\nplease send {A} and (when you can) {B}.\n\nThanks, Bo",
        f"{A} and {B}.",
        f"[Shoes]({A}), or Hats<{B}>",
        f'<a href="{A}">a</a> <loc>{B}</loc>',
        f"{A} - the new page\n{B} (updated)",
    ],
)
def test_a_list_is_read_as_people_paste_it(text):
    assert [reading.entries for reading in readings(text)] == [[A, B]]


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/red,blue",
        "https://example.com/wiki/Mercury_(planet)",
        "https://example.com/Annual Report.pdf",
        "https://example.com/web/2020/https://example.com/",
        "https://example.com/?images=https://a.test/1,https://a.test/2",
        "example.com/no-scheme",
    ],
)
@pytest.mark.parametrize("frame", ["{}", "Hello Anna,\n{}\nThanks", "URL\tNote\n{}\tnew"])
def test_a_url_is_left_whole(url, frame):
    assert [reading.entries for reading in readings(frame.format(url))] == [[url]]


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        (f"Referring page URL\tTarget URL\n{A}\t{B}", [[A], [B], [A, B]]),
        (f"{A},200\n{B},404", [[A, B], [f"{A},200", f"{B},404"]]),
        (f"{A} list", [[A], [f"{A} list"]]),
    ],
)
def test_text_that_can_mean_different_urls_offers_each_meaning(text, choices):
    found = readings(text)

    assert [reading.entries for reading in found] == choices
    assert len({reading.label for reading in found} - {""}) == len(choices)


@given(st.lists(st.sampled_from([A, "http://", *'\t\n\r,;|" <>()[].\0', "URL", "7"])).map("".join))
def test_any_text_has_readings_that_can_be_told_apart(text):
    labels = [reading.label for reading in readings(text)]

    assert len(set(labels)) == len(labels) > 0


def test_too_many_lines_are_refused():
    with pytest.raises(Refusal, match="Import it as a file"):
        readings("x\n" * (MAX_LINES + 1))
