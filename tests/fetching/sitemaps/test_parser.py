import codecs
import gzip
import io
import subprocess
import sys
from itertools import chain, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fetching.sitemaps.parser import Entry, UnreadableSitemap, parse
from tests.support.sitemaps.documents import NAMESPACE, index, urlset

pytestmark = pytest.mark.once

A, B = "https://example.com/café", "https://example.com/b?x=1&y=2"
B_XML = B.replace("&", "&amp;")
PLAIN = urlset(A, B)
LINES = f"{A}\n{B}".encode()

SPELLINGS = {
    "plain": PLAIN,
    "gzip": gzip.compress(PLAIN),
    "gzip in two members": gzip.compress(PLAIN[:90]) + gzip.compress(PLAIN[90:]),
    "gzip and a trailer": gzip.compress(PLAIN) + b"<!-- cached -->",
    "mark and blank lines": codecs.BOM_UTF8 + b"\r\n\r\n" + PLAIN,
    "utf-16": PLAIN.decode().encode("utf-16"),
    "latin-1": PLAIN.decode().replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "https namespace": PLAIN.replace(b"http://www", b"https://www"),
    "no namespace": PLAIN.replace(f' xmlns="{NAMESPACE}"'.encode(), b""),
    "prefix": f"""<s:urlset xmlns:s="{NAMESPACE}"><s:url><s:loc>{A}</s:loc></s:url>
        <s:url><s:loc>{B_XML}</s:loc></s:url></s:urlset>""".encode(),
    "images, comments and CDATA": f"""<?xml-stylesheet href="s.xsl"?><!-- made today -->
        <urlset xmlns:i="http://www.google.com/schemas/sitemap-image/1.1">
        <url><i:loc>https://example.com/1.png</i:loc><loc>
          {A}
        </loc><i:image><i:loc>https://example.com/2.png</i:loc></i:image></url>
        <url><loc/></url><url><loc><!-- b --><![CDATA[{B}]]></loc></url></urlset>""".encode(),
    "text": LINES,
    "text with a title": f"\ufeffOur pages\r\n\r\n {A}\r{B}\r\n".encode(),
    "text in utf-16": LINES.decode().encode("utf-16"),
    "text in gzip": gzip.compress(LINES),
    "rss": f"""<!DOCTYPE rss SYSTEM "rss-0.91.dtd"><rss><channel><link>https://example.com/</link>
        <image><url>https://example.com/logo.png</url></image>
        <item><title>Caf&eacute;</title><guid>https://example.com/?p=1</guid><link>{A}</link></item>
        <item><guid isPermaLink="false">https://example.com/?p=2</guid></item>
        <item><guid>{B_XML}</guid></item></channel></rss>""".encode(),
    "rss 1.0": f"""<r:RDF xmlns:r="urn:rdf" xmlns="http://purl.org/rss/1.0/">
        <channel><link>https://example.com/</link></channel>
        <item><link>{A}</link></item><item><link>{B_XML}</link></item></r:RDF>""".encode(),
    "atom": f"""<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://example.com/">
        <link href="/"/><entry><link rel="edit" href="/edit"/><link href="café"/></entry>
        <entry><link type="application/pdf" href="/b.pdf"/>
        <link rel="alternate" type="text/html" href="{B_XML}"/></entry></feed>""".encode(),
}


@pytest.mark.parametrize("size", [1, 7, 10**6])
@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_urls_however_it_is_cut(name, size):
    content = SPELLINGS[name]
    chunks = [content[start : start + size] for start in range(0, len(content), size)]
    assert list(parse(chunks)) == [Entry(A), Entry(B)]


def test_an_index_gives_sitemaps():
    assert list(parse(io.BytesIO(index((B, "2026-03-01"))))) == [Entry(B, "2026-03-01", True)]


def test_a_feed_item_is_its_own_link_and_not_a_translation():
    feed = f"""<rss xmlns:atom="http://www.w3.org/2005/Atom"><channel><item>
        <atom:link rel="alternate" hreflang="de" href="{A}/de"/><link>{A}</link>
        </item></channel></rss>"""
    atom = f'<feed><entry><link hreflang="de" href="{A}/de"/><link href="{A}"/></entry></feed>'
    assert [list(parse([text.encode()])) for text in (feed, atom)] == [[Entry(A)]] * 2


def test_dates_may_be_missing_or_empty():
    entries = parse([urlset(A, (A, ""), (A, " 2026-03-01 "))])
    assert [entry.lastmod for entry in entries] == ["", "", "2026-03-01"]


def test_a_feed_entry_is_dated_by_its_last_change_and_resolved_against_the_feed():
    feed = b"""<feed><entry><published>2026-01-01</published><updated>2026-02-02</updated>
        <link href="../a"/></entry></feed>"""
    entries = parse([feed], "https://example.com/blog/feed")
    assert list(entries) == [Entry("https://example.com/a", "2026-02-02")]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
REFUSALS = {
    "empty": (b" \n", "empty"),
    "page": (b"<!DOCTYPE html><p>Not found<br>", "web page"),
    "xhtml": (b'<?xml version="1.0"?><html><body/></html>', "web page"),
    "other xml": (b"<Error><Code>AccessDenied</Code></Error>", "not a sitemap"),
    "other text": (b"Not found", "not a sitemap"),
    "warning first": (b"Notice: line 3\n<urlset><url><loc>\nhttps://example.com/a", "precedes"),
    "binary": (b"\x89PNG\r\n", "UTF-8"),
    "cut off": (PLAIN[:-9], "cut off"),
    "cut-off gzip": (gzip.compress(LINES)[:-4], "cut off"),
    "damaged gzip": (b"\x1f\x8b" + b"x" * 50, "damaged"),
    "bare ampersand": (PLAIN.replace(b"&amp;", b"&"), "line 4: an & must be written"),
    "unknown entity": (PLAIN.replace(b"&amp;", b"&nbsp;"), "line 4.*nbsp"),
    "laughs": (
        f'<!DOCTYPE urlset [<!ENTITY e0 "ha">{LAUGHS}]><urlset><url><loc>&e9;</loc></url></urlset>',
        "entities",
    ),
    "deep": (b"<urlset>" + b"<url>" * 5000, "depth"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_what_cannot_be_read_is_refused_with_its_cause(name):
    content, cause = REFUSALS[name]
    with pytest.raises(UnreadableSitemap, match=cause):
        list(parse([content.encode() if isinstance(content, str) else content]))


def test_an_entity_never_reads_a_file(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    (definitions := tmp_path / "a.dtd").write_text('<!ENTITY e "hidden">')
    for doctype in (
        f'[<!ENTITY e SYSTEM "{secret.as_uri()}">]',
        f'SYSTEM "{definitions.as_uri()}"',
    ):
        content = f"<!DOCTYPE urlset {doctype}><urlset><url><loc>{A}&e;</loc></url></urlset>"
        with pytest.raises(UnreadableSitemap, match=r"entities|markup"):
            list(parse([content.encode()]))


@pytest.mark.parametrize(
    ("start", "filler"),
    [(b"", b" "), (b"", b"x"), (b"<urlset>", b" "), (b"<urlset><url>", b"<a/>"), (LINES, b"\n")],
)
def test_an_endless_gzip_bomb_is_refused(start, filler):
    endless = chain([gzip.compress(start)], repeat(gzip.compress(filler * 2**20)))
    with pytest.raises(UnreadableSitemap, match="over 2 MB"):
        list(parse(endless))


@given(st.sampled_from(list(SPELLINGS.values())), st.integers(0, 400), st.binary(max_size=4))
def test_damage_is_read_or_refused_but_never_crashes(content, place, damage):
    try:
        entries = list(parse([content[:place] + damage + content[place + 2 :]]))
    except UnreadableSitemap as refusal:
        entries = [Entry(refusal.message)]
    assert all(entry.url for entry in entries)


UNDER_A_MEMORY_CAP = """
import gzip, itertools, resource
from fetching.sitemaps import parser

resource.setrlimit(resource.RLIMIT_DATA, (150 * 2**20, 150 * 2**20))
entry = b"<url><loc>https://example.com/a</loc>" + b"<x/>" * 10 + b"</url>"
print(sum(1 for _ in parser.parse([b"<urlset>", *[entry * 1000] * 200, b"</urlset>"])))
bomb = itertools.repeat(gzip.compress(b"<a/>" * 2**18))
try:
    list(parser.parse(itertools.chain([gzip.compress(b"<urlset><url>")], bomb)))
except parser.UnreadableSitemap as refusal:
    print(refusal)
"""


def test_a_large_sitemap_and_a_bomb_stay_under_a_memory_cap():
    command = [sys.executable, "-c", UNDER_A_MEMORY_CAP]
    count, refusal = subprocess.check_output(command, text=True).splitlines()
    assert (count, "over 2 MB" in refusal) == ("200000", True)
