"""What is left of each kind of page, and which edits change its fingerprint."""

import time

import pytest

from fetching.html import fingerprints, main_content, soft_404
from fetching.html.document import Html

pytestmark = pytest.mark.once
PROSE = "Warm the pot first, then let the leaves steep for three minutes before you pour. "
FRAME = """<title>Tea - Shop</title>{head}
<div class="cookie-banner">FURNITURE We use cookies to improve what you see on this website.</div>
<header><h1><a href="/">FURNITURE</a></h1></header><nav><a href="/a">FURNITURE</a></nav>
<div class="content-sidebar-wrap">{body}<div id="sidebar">FURNITURE {aside}</div></div>
<div class="site-footer"><p>FURNITURE All rights reserved by the company that owns this.</p></div>
"""
ARTICLE = '<meta property="og:type" content="article">'
PRODUCT = '<script type="application/ld+json">{"@type": "Product", "name": "Pot"}</script>'


def cards(word, count):
    return "".join(
        f'<div><h3><a href="/p/{n}">{word} {n}</a></h3><p>{word} costs £{n}.50</p></div>'
        for n in range(count)
    )


def read(body, head="", aside=""):
    source = FRAME.format(head=head, body=body, aside=aside)
    return Html(source.encode(), "https://example.com/tea/", "utf-8")


def markdown(body, head=""):
    html = read(body, head)
    return html.as_markdown(html.main_content())


def fingerprint(body, **more):
    return fingerprints.of_content(read(body, **more).main_content())


PAGES = {
    "article": (
        ARTICLE,
        f"<h1>Tea</h1><div class='post tag-social'><p>{PROSE * 3}</p><h2>Water</h2><p>{PROSE * 2}"
        f"<a href=more>More</a></p><div class=shareBar>FURNITURE</div>{cards('FURNITURE', 3)}</div>"
        f"<div id=comments><p>FURNITURE {PROSE * 20}</p></div>",
        ["# Tea", "## Water", "[More](https://example.com/tea/more)"],
    ),
    "product": (
        PRODUCT,
        f"<main><h1>Tea pot</h1><span class=price>£24.00</span><button>FURNITURE</button>"
        f"<div><p>{PROSE * 5}</p></div><table><tr><th>Holds<td>1.2 l</table><ul><li>In stock</ul>"
        f"<section>{cards('FURNITURE', 12)}</section></main>",
        ["# Tea pot", "£24.00", "1.2 l", "In stock", PROSE],
    ),
    "documentation": (
        "",
        "<div role=main><h1>Tea<a class=headerlink href=#t>FURNITURE</a></h1><section id=cookies>"
        "<h2>Cookies</h2><pre><span class=comment># boil</span>\nbrew()</pre></section>"
        "<h2>Related modules</h2><ul><li><a href=/pot>pot</a></ul>"
        "<aside class='admonition note'>It is hot.</aside></div>",
        ["## Cookies", "# boil\nbrew()", "[pot](https://example.com/pot)", "It is hot."],
    ),
    "listing": (
        "",
        f"<h1>Tea</h1><p>{PROSE * 4}</p><div>{cards('Sencha', 12)}</div>",
        ["# Tea", PROSE, "[Sencha 0](https://example.com/p/0)", "£11.50"],
    ),
    "listing that calls itself an article": (
        ARTICLE,
        f"<main><h1>Tea</h1>{cards('Sencha', 4)}</main>",
        ["Sencha 0", "£3.50"],
    ),
    "short page": ("", "<main><h1>Tea</h1><p>Call us.</p></main>", ["Call us."]),
}


@pytest.mark.parametrize("kind", PAGES)
def test_the_content_stays_and_the_furniture_goes(kind):
    head, body, parts = PAGES[kind]

    text = markdown(body, head)

    assert [part for part in parts if part not in text] == []
    assert "FURNITURE" not in text


def test_as_html_it_is_a_fragment_without_scripts():
    html = read("<main><h1>Tea</h1><script>go()</script><img src=a.png></main>")

    fragment = '<h1>Tea</h1><img src="https://example.com/tea/a.png">'
    assert html.as_html(html.main_content()) == fragment


@pytest.mark.parametrize("source", ["", "<frameset></frameset>", "<div>" * 5000 + "Tea"])
def test_odd_markup_is_no_fault(source):
    html = Html(source.encode(), "https://example.com/")

    assert html.as_markdown(html.main_content()).strip() == source[-3:] * source.endswith("Tea")


@pytest.mark.parametrize(
    "source",
    [
        "<aside>Tea</aside><footer>Pot</footer>",
        "<div class=comment>Tea</div><div class=comment>Pot</div>",
        "<div class=comment>Tea</div><div class=banner>Pot</div>",
        f"<main>Tea</main>Pot {PROSE}",
        f"{PRODUCT}<div><header><h1>Tea</h1></header>Pot<h3><a href=/maker>Maker</a></h3></div>",
    ],
)
def test_misleading_markup_does_not_cost_a_page_its_text(source):
    text = Html(source.encode(), "https://example.com/", "utf-8").main_content().text

    assert "Tea" in text
    assert "Pot" in text


def test_empty_headings_deep_in_a_page_take_little_time():
    html = Html(b"<div>" * 500 + b"<h2></h2>" * 7000 + b"Tea", "https://example.com/")
    began = time.thread_time()

    assert html.main_content().text == "Tea"
    assert time.thread_time() - began < 1


def test_a_page_too_large_to_weigh_loses_only_what_is_marked(monkeypatch):
    monkeypatch.setattr(main_content, "MAX_ELEMENTS", 3)

    text = markdown("<p>Tea</p>")

    assert "Tea" in text
    assert "example.com/a" not in text


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<span>5 May</span><span>By editor</span>", "5 May By editor"),
        ("<time>5 May</time><span>3 min</span><span>£4</span>", "5 May 3 min £4"),
        ("<span>£</span><span>5</span><span>.50</span>", "£5.50"),
        ("<span>T</span><span>HE</span> <span>ket</span><span>tle</span>", "THE kettle"),
        ("<code><span>new</span><span>Pot</span></code>", "`newPot`"),
    ],
)
def test_markdown_sets_labels_apart_and_keeps_words_whole(source, text):
    assert Html(source.encode(), "https://example.com/", "utf-8").markdown().strip() == text


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ("Updated Monday, 4 January 2027, 09:15", "Updated Tuesday, 2 March 2027, 17:40", True),
        ("Built 2027-01-04T09:15:00Z in 0.31s", "Built 2027-02-11T10:00:07Z in 1.02s", True),
        ("Jan 4, 2027 · 3 hours ago · 1,204 views", "May 30, 2027 · a day ago · 9 views", True),
        ("At 9:15\u202fPM, 3\xa0hours ago", f"At 10:20 AM, 4\n{' ' * 80}hours ago", True),
        ("Stand: 4. MÄRZ 2027", "Stand: 5. Mai 2027", True),
        ("۱۴۰۵/۱۰/۱۴", "۱۴۰۵/۱۱/۰۲", True),
        ("Seen today", "Seen yesterday", True),
        ("Request 9f86d081884c7d65", "Request 2c26b46b68ffc68f", True),
        ("<input type=hidden value=a><time>Mon</time>", "<input value=b><time>Tue</time>", True),
        (cards("Sencha", 3), cards("Assam", 3), True),
        ("<div class=teaser>Try Sencha</div>", "<div class=teaser>Try Assam</div>", True),
        (
            "<div><h2>You may also like</h2><a href=/a>Sencha</a></div>",
            "<div><h2>You may also like</h2><a href=/b>Assam</a></div>",
            True,
        ),
        ("£24.00", "£19.00", False),
        ("In stock", "Sold out", False),
        ("Holds 1,5 l", "Holds 15 l", False),
        ("Version 3.11.6", "Version 3.11.7", False),
        ("Call 1800555010", "Call 1800555011", False),
    ],
)
@pytest.mark.parametrize("head", ["", ARTICLE, PRODUCT], ids=["plain", "article", "product"])
def test_what_changes_a_fingerprint(before, after, same, head):
    first, second = (
        fingerprint(
            f"<main><h1>Tea</h1><p>{PROSE * 2}</p><div>{part}</div><p>{PROSE * 2}</p></main>",
            head=head,
            aside=part,
        )
        for part in (before, after)
    )

    assert (first == second) is same


def test_a_listings_fingerprint_follows_its_entries():
    assert fingerprint(cards("Sencha", 9)) != fingerprint(cards("Sencha", 10))


def test_structured_data_changes_with_a_price_and_not_with_a_build():
    def digest(data):
        head = f'<script type="application/ld+json">{data}</script>'
        return fingerprints.of_structured_data(read("", head).document)

    first = digest('{"offers": {"price": 5}, "dateModified": "2027-01-01"}')

    assert first == digest('{"dateModified":"2027-02-02","offers":{"price":5}}')
    assert first not in (digest('{"offers": {"price": 6}}'), digest("{broken"), digest("[" * 5000))
    assert fingerprints.of_structured_data(read("").document) == ""


@pytest.mark.parametrize(
    ("source", "missing"),
    [
        ("<title>Page not found | Shop</title>", True),
        ("<h1>Oops! That page can\N{RIGHT SINGLE QUOTATION MARK}t be found.</h1>", True),
        ("<title>Shop</title><h1>Seite nicht gefunden</h1>", True),
        ("<title>How to fix a page not found error</title>", False),
        ("<title>Peugeot 404</title>", False),
        (f"<h1>404 Not Found</h1><p>{PROSE * 30}", False),
    ],
)
def test_a_page_that_says_not_found(source, missing):
    html = Html(source.encode(), "https://example.com/", "utf-8")

    assert soft_404.says_not_found(html.document, html.title()) is missing
