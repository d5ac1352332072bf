import pytest
from hypothesis import given
from hypothesis import strategies as st

from fetching.engine_robots import NAMES, shut_out
from fetching.html import document
from fetching.html.document import Html, canonical_in_headers
from fetching.links import Resolver, key_of, resolve, without_tracking

pytestmark = pytest.mark.once
SITE = "https://example.com"


def read(html, charset=None):
    return Html(html.encode() if isinstance(html, str) else html, f"{SITE}/blog/2/post", charset)


@pytest.mark.parametrize(
    ("html", "paths"),
    [
        ('<a href=" https://example.com/price list ">', ["/price%20list"]),
        ('<a href="/gui\nde/">', ["/guide/"]),
        ('<a href="/faq#pay">', ["/faq"]),
        ('<base href="/en/"><a href="shoes">', ["/en/shoes"]),
        ('<base href="javascript:x"><a href="shoes">', ["/blog/2/shoes"]),
        ('<a href="/a"></a><a href="http://[your-site]/"></a><a href="/b">', ["/a", "/b"]),
        ('<a href="mailto:a@example.com"></a><a href="tel:1"></a><a name=top>', []),
        ("<A HREF=../up?a=1&amp;utm_source=x&b=2&gclid=3>", ["/blog/up?a=1&b=2"]),
        ('<a href="?p=2"></a><a href="">', ["/blog/2/post?p=2", "/blog/2/post"]),
        ('<a href="/café"></a><a href="/caf%c3%a9">', ["/caf%C3%A9"] * 2),
        ('<a href="/100%-wool"></a><a href="/a%2Fb">', ["/100%25-wool", "/a%2Fb"]),
        ('<!-- <a href="/no"> --><script>"<a href=/no>"</script><area href=/map>', ["/map"]),
        ('<meta http-equiv="Refresh" content="0; URL=/moved">', ["/moved"]),
        ('<frameset><frame src="/menu"></frameset>', ["/menu"]),
        (f'<a href="/{"x" * 2048}">', []),
    ],
)
def test_links(html, paths):
    assert read(html).links(Resolver()) == [SITE + path for path in paths]


@given(st.lists(st.sampled_from([*"/.?#:\\ \ta&", "..", "//", "http:", "https:"])).map("".join))
def test_sharing_work_between_pages_changes_no_link(href):
    base = f"{SITE}/a/b?c=/d"
    expected = [without_tracking(url) for url in [resolve(base, href)] if url]
    resolver = Resolver()
    resolver.links(f"{SITE}/x/y/z?q", [href])
    assert resolver.links(base, [href]) == expected


def test_spellings_of_one_page_share_a_key():
    same = ["http://example.com/a", "https://www.example.com/a/", f"{SITE}/a?utm_x=1&fbclid=2"]
    others = [f"{SITE}/A", f"{SITE}/a?p=1", "https://blog.example.com/a", f"{SITE}:8443/a"]
    assert len(set(map(key_of, same))) == 1
    assert len(set(map(key_of, same + others))) == 5


@pytest.mark.parametrize(
    ("body", "charset"),
    [
        ("<title>Café</title>".encode("latin-1"), "iso-8859-1"),
        ("<title>Café</title>".encode("latin-1"), None),
        ("<title>Café</title>".encode(), None),
        ("<title>Café</title>".encode(), "no-such-charset"),
        ("<title>Café</title>".encode("utf-16"), "utf-8"),
        ("<meta charset=macintosh><title>Café</title>".encode("mac-roman"), None),
    ],
)
@pytest.mark.parametrize("filler", [0, 100_000])
def test_charsets(body, charset, filler):
    html = read(body + b" " * filler, charset)
    assert html.title() == "Café"
    assert "<title>Café</title>" in html.source()


@pytest.mark.parametrize("filler", [0, 100_000])
@pytest.mark.parametrize(
    ("title", "codec"), [("Привет, это магазин чая", "cp1251"), ("お茶の店へようこそ", "shift_jis")]
)
def test_a_charset_that_is_not_declared(title, codec, filler):
    assert read(f"<title>{title}</title>{' ' * filler}".encode(codec)).title() == title


@pytest.mark.parametrize("filler", [0, 100_000])
def test_a_charset_that_is_declared_late(filler):
    head = f"<!--{'x' * 2000}--><meta charset=macintosh><title>Café</title>{' ' * filler}"
    assert read(head.encode("mac-roman")).title() == "Café"


def test_a_long_page_is_read_whole():
    rows = "".join(f"<tr><td><a href='/é{n}'>Row</a><td>€{n}" for n in range(20_000))
    html = read(f"<table>{rows}")

    links = html.links(Resolver())

    assert links == [f"{SITE}/%C3%A9{n}" for n in range(20_000)]
    assert not html.read_in_part
    assert f"[Row]({SITE}/%C3%A919999)" in html.markdown()


def test_an_unclosed_link_that_every_paragraph_repeats_is_read_in_part():
    html = read(f"<a href=/first></a><p><a href=#{'x' * 30_000}>" + "<p>x" * 2000)

    links = html.links(Resolver())

    assert (links[0], html.read_in_part) == (f"{SITE}/first", True)
    assert len(links) < 1000


def test_markup_that_multiplies_becomes_plain_text_not_markdown(monkeypatch):
    monkeypatch.setattr(document, "MAX_TREE_CHARACTERS", 50_000)
    unclosed = "".join(f"<b id={n}>" for n in range(100))

    assert read(f"<p>{unclosed}<p>tea").markdown().startswith("**")
    assert read(f"<p>{unclosed}" + "<p>tea" * 1000).markdown() == "tea" * 1000


def test_markup_that_multiplies_gets_only_so_much_memory(monkeypatch):
    monkeypatch.setattr(document, "MAX_TREE_BYTES", 2**20)
    monkeypatch.setattr(document, "MAX_PARSE_SECONDS", 60)

    html = read("<p>" + "".join(f"<b id={n}>" for n in range(100)) + "<p>x" * 500_000)

    assert html.read_in_part


def test_what_a_page_says_about_itself():
    html = read(
        '<title> Two\n words </title><link rel="Canonical" href="../post">'
        '<meta name="ROBOTS" content="NOINDEX,follow">'
    )
    plain = read("<body><svg><title>icon</title></svg><meta name=otherbot content=noindex>")

    assert (html.title(), html.canonical(), html.noindex_for()) == (
        "Two words",
        f"{SITE}/blog/post",
        set(NAMES),
    )
    assert (plain.title(), plain.canonical(), plain.noindex_for()) == ("", None, set())


@pytest.mark.parametrize(
    ("name", "value", "engines"),
    [
        ("robots", "none", NAMES),
        ("robots", "googlebot: nofollow, noindex", ["google"]),
        ("robots", "max-snippet: 5, noindex", NAMES),
        ("robots", "otherbot: nofollow, noindex", []),
        ("robots", "max-image-preview:none", []),
        ("robots", "googlebot: max-image-preview: none", []),
        ("bingbot", "noindex", ["bing"]),
        ("yandex", "NOINDEX, follow", ["yandex"]),
        ("robots", "unavailable_after: 2020-09-21", ["google"]),
        ("robots", "googlebot: unavailable_after: Friday, 25-Jun-10 15:00:00 PST", ["google"]),
        ("googlebot", "nofollow, unavailable_after: 25 Jun 2010 15:00:00 PST", ["google"]),
        ("robots", "unavailable_after: 2999-01-01T00:00:00Z", []),
        ("robots", "unavailable_after: soon", []),
    ],
)
def test_robots_directives(name, value, engines):
    assert shut_out([(name, value)]) == set(engines)


def test_a_canonical_header():
    header = '</app.css>; rel=preload, </paper>; rel="canonical"'
    assert canonical_in_headers(f"{SITE}/paper.pdf", [header]) == f"{SITE}/paper"
