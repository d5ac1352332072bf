"""Cuts a page down to what it is about: an article, a product, a manual's page, or a listing.

What is marked or named as the site's furniture goes first. Of an article, the element with the most
running text and the least else is kept. Any other page keeps all of its main region, since prices,
tables and lists of links are its content.
"""

import re
from functools import lru_cache

from turbohtml import Document, Element, Text

MAX_ELEMENTS = 100_000  # A larger page only loses what is marked as furniture.
SENTENCE = 60  # Sizes are in bytes of UTF-8, which evens out scripts with short words.
SHORT_ARTICLE = 250
LARGEST_CARD = 700
CARDS_OF_A_LISTING = 8

_NEVER_CONTENT = (
    "script,style,noscript,template,svg,canvas,iframe,object,embed,video,audio,select,textarea,"
    "input,nav,dialog,a.headerlink"
)
_MAIN = "main,[role=main]"
_FURNITURE_ROLES = frozenset(
    [
        "navigation",
        "banner",
        "contentinfo",
        "complementary",
        "search",
        "dialog",
        "alertdialog",
        "menu",
        "menubar",
    ]
)
_BLOCKS = frozenset(
    [
        "address",
        "article",
        "aside",
        "blockquote",
        "center",
        "dd",
        "details",
        "div",
        "dl",
        "dt",
        "fieldset",
        "figcaption",
        "figure",
        "footer",
        "form",
        "h1",
        "h2",
        "h3",
        "h4",
        "h5",
        "h6",
        "header",
        "li",
        "main",
        "ol",
        "p",
        "pre",
        "section",
        "summary",
        "table",
        "td",
        "th",
        "tr",
        "ul",
    ]
)
_HEADINGS = frozenset(["h1", "h2", "h3", "h4", "h5", "h6"])
_GROUPS = frozenset(["div", "ul", "ol", "section", "article", "li"])

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_STATES = re.compile(r"(?<!\S)(?:tag|category|has|no|with|is|format|topic)[-_]\S+|\S*[:\[]\S*")
_DISCUSSION = frozenset(["comment", "comments", "commentlist", "disqus", "respond"])
_FURNITURE = frozenset(
    [
        "nav",
        "navbar",
        "navigation",
        "menu",
        "breadcrumb",
        "breadcrumbs",
        "pager",
        "pagination",
        "masthead",
        "topbar",
        "toolbar",
        "footer",
        "sidebar",
        "sphinxsidebar",
        "rail",
        "skip",
        "cookie",
        "cookies",
        "consent",
        "gdpr",
        "modal",
        "popup",
        "overlay",
        "ad",
        "ads",
        "advert",
        "advertisement",
        "advertising",
        "sponsor",
        "sponsored",
        "banner",
        "promo",
        "outbrain",
        "taboola",
        "share",
        "shares",
        "sharing",
        "sharedaddy",
        "social",
        "newsletter",
        "subscribe",
        "subscription",
        "signup",
        "login",
        "related",
        "relatedposts",
        "recommended",
        "recommendations",
        "upsell",
        "upsells",
        "crosssell",
        "popular",
        "trending",
        "recirc",
        "nocontent",
        "noprint",
        "editsection",
    ]
)
# About an article, and no part of its text. On other pages, the same words name content.
_TRIMMINGS = frozenset(
    [
        "author",
        "byline",
        "bio",
        "meta",
        "date",
        "dateline",
        "timestamp",
        "published",
        "updated",
        "tags",
        "categories",
        "caption",
        "credit",
        "credits",
        "gallery",
        "slideshow",
        "carousel",
        "cta",
        "copyright",
        "disclaimer",
        "print",
        "prev",
        "next",
        "more",
        "tools",
        "rating",
    ]
)
_UNSEEN_CLASSES = frozenset(
    ["hidden", "sr-only", "visually-hidden", "screen-reader-text", "d-none"]
)
_SHOWN_WHEN_WIDE = re.compile(r"\b(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table)")
_UNSEEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_LEADS_ELSEWHERE = re.compile(
    r"related|recommended|trending|popular|most (?:read|popular|viewed)|read (?:more|next|also)"
    r"|more (?:from|stories|on|in)\b|you (?:may|might) (?:also )?(?:like|be)|customers also"
    r"|(?:latest|recent) (?:posts|stories|articles)|recently viewed|also read",
    re.IGNORECASE,
)
_PRODUCT = re.compile(r'"@type"\s*:\s*\[?\s*"Product(?:Group)?"')
_ARTICLE = re.compile(r'"@type"\s*:\s*\[?\s*"\w*(?:Article|BlogPosting)"')

_PLAIN, _TRIMMING, _TEASER, _FURNISHING, _APART = range(5)


class _Part:
    """An element that is a block or has a telling name. `own` is its text outside further parts."""

    __slots__ = (
        *("element", "tag", "parent", "kind", "own", "own_linked", "size", "linked", "prose"),
        *("titles", "is_card", "holds_headline", "gone"),
    )

    def __init__(self, element: Element, tag: str, parent: "_Part | None", kind: int) -> None:
        self.element, self.tag, self.kind = element, tag, kind
        self.parent: _Part = parent or self
        self.own = self.own_linked = self.size = self.linked = self.prose = self.titles = 0
        self.is_card = self.holds_headline = self.gone = False

    @property
    def merit(self) -> float:
        return self.prose - 0.6 * (self.size - self.prose)


def extract(document: Document) -> Element:
    """The document is spoiled for any other use."""
    declared = _declared_type(document)
    body = document.select_one("body")
    if body is None:
        return Element("div")
    body.remove(_NEVER_CONTENT)
    headline = _headline(document, body)
    parts = _parts(body)
    if not parts:
        return body
    try:
        return _cut_down(parts, declared, headline)
    finally:
        del parts[0].parent  # A cycle would keep the whole tree until a rare full collection.


def _cut_down(parts: list[_Part], declared: str, headline: Element | None) -> Element:
    body = parts[0].element
    main = body.select_one(_MAIN)
    _drop_furniture(parts, headline, main)
    if main is None and not parts[0].size:  # Its names mislead: there is nothing else.
        return body
    content = _choose(parts, declared)
    for part in parts:
        if part.gone and not part.parent.gone:
            part.element.extract()
    if headline is not None and content.select_one("h1") is None:
        content.insert(0, headline)
    return content


def _declared_type(document: Document) -> str:
    data = "".join(script.text for script in document.select('script[type="application/ld+json"]'))
    tag = document.select_one('meta[property="og:type"]')
    graph_type = "" if tag is None else (tag.attr("content") or "").lower()
    if "product" in graph_type:
        return "product"
    if '"CollectionPage"' in data or ('"ItemList"' in data and len(_PRODUCT.findall(data)) > 1):
        return "listing"
    if _ARTICLE.search(data):
        return "article"
    if _PRODUCT.search(data) or len(document.select('[itemtype$="/Product"]')) == 1:
        return "product"
    return "article" if graph_type == "article" else ""


def _headline(document: Document, body: Element) -> Element | None:
    """The `h1` that shares most with the title, and is not the site's name as a link home."""
    title = document.select_one("title")
    words = set() if title is None else set(title.text.lower().split())
    headings = [
        heading
        for heading in body.select("h1")[:20]
        if heading.text.strip() and heading.select_one('a[href="/"],a[rel~=home]') is None
    ]
    return max(headings, key=lambda h: len(words & set(h.text.lower().split())), default=None)


def _parts(body: Element) -> list[_Part]:
    """Each after its parent. Empty if the page is too large."""
    parts = [_Part(body, "body", None, _PLAIN)]
    waiting = [(body, parts[0], False)]
    for _ in range(MAX_ELEMENTS):
        if not waiting:
            return parts
        element, part, linked = waiting.pop()
        for child in element.children:
            if type(child) is Text:
                size = len(child.data.strip().encode())
                part.own += size
                if linked:
                    part.own_linked += size
            elif type(child) is Element:
                tag, inner = child.tag, part
                kind = _kind(child, tag)
                if kind or tag in _BLOCKS:
                    parts.append(inner := _Part(child, tag, part, kind))
                if tag in ("pre", "code"):  # Highlighters have classes such as `comment`.
                    inner.own += len(child.text)
                else:
                    leaves = tag == "a" and not (child.attr("href") or "#").startswith("#")
                    waiting.append((child, inner, linked or leaves))
    del parts[0].parent
    return []


def _kind(element: Element, tag: str) -> int:
    if tag in ("button", "label"):
        return _FURNISHING
    if tag == "figcaption":
        return _TRIMMING
    attributes = element.attrs
    if tag in ("aside", "footer"):
        is_note = "note" in f"{element.attr('role')} {element.attr('class')}"
        return _PLAIN if is_note or element.closest("blockquote") is not None else _FURNISHING
    if tag == "header" and element.closest("main,article,section,[role=main]") is None:
        return _FURNISHING
    if not attributes:
        return _PLAIN
    names = element.attr("class") or ""
    if len(attributes) > bool(names) and tag != "a":
        style = element.attr("style")
        if "hidden" in attributes or (style and _UNSEEN_STYLE.search(style)):
            return _PLAIN if element.attr("role") == "tabpanel" else _FURNISHING
        if element.attr("role") in _FURNITURE_ROLES:
            return _FURNISHING
        # Elsewhere, and in a manual's sections, an id is made from a heading's words.
        if tag in ("div", "ul", "ol", "form") and not names.startswith("sect"):
            names += f" {element.attr('id') or ''}"
    return _kind_by_name(names[:300])


@lru_cache(20_000)
def _kind_by_name(names: str) -> int:
    if not _UNSEEN_CLASSES.isdisjoint(names.split()) and not _SHOWN_WHEN_WIDE.search(names):
        return _FURNISHING
    words = {word.lower() for word in _WORDS.findall(_STATES.sub("", names))}
    if words & _DISCUSSION:
        return _APART
    if words & _FURNITURE:
        return _FURNISHING
    if words & {"teaser", "teasers"}:
        return _TEASER
    return _TRIMMING if words & _TRIMMINGS else _PLAIN


def _add_up(parts: list[_Part]) -> None:
    """Totals without what is gone. A card is a small teaser, whose text is not running text."""
    for part in parts:
        part.gone = part.gone or part.parent.gone
        part.size = own = part.own
        part.linked = linked = part.own_linked
        part.prose = part.titles = 0
        if own > linked and (
            (own - linked >= SENTENCE and own > 1.5 * linked) or part.tag in ("pre", "td", "th")
        ):
            part.prose = own
        if linked and part.tag in _HEADINGS:
            part.titles = linked > 0.9 * own and not part.holds_headline
    for part in parts[:0:-1]:
        if not part.gone:
            teases = part.kind == _TEASER or (part.titles == 1 and part.tag in _GROUPS)
            part.is_card = teases and part.size < LARGEST_CARD and not part.holds_headline
            if part.is_card:
                part.prose = 0
            parent = part.parent
            parent.size += part.size
            parent.linked += part.linked
            parent.prose += part.prose
            parent.titles += part.titles


def _lineage(parts: list[_Part], element: Element | None) -> set[_Part]:
    """The element's part, and those around it."""
    part, lineage = next((part for part in parts if part.element == element), parts[0]), set()
    while part not in lineage:
        lineage.add(part)
        part = part.parent
    return lineage


def _drop_furniture(parts: list[_Part], headline: Element | None, main: Element | None) -> None:
    """A name does not count against what holds the page's text, as `content-sidebar-wrap` does."""
    page, around_main = parts[0], _lineage(parts, main)
    for part in _lineage(parts, headline):
        part.holds_headline = True
    _add_up(parts)
    if apart := [part for part in parts if part.kind == _APART]:
        for part in apart:
            part.gone = not (part.holds_headline or part in around_main or part.size == page.size)
        _add_up(parts)
    for part in parts[1:]:
        if part.kind == _FURNISHING:
            part.gone |= not (part in around_main or _holds_the_text(part, page, main))
        elif part.tag in _HEADINGS and part.size < SENTENCE and not part.holds_headline:
            box = part.parent
            if _LEADS_ELSEWHERE.match(part.element.text.strip()) and not box.holds_headline:
                box.gone = box.gone or (box is not page and box.prose < box.linked)
    _add_up(parts)


def _holds_the_text(part: _Part, page: _Part, main: Element | None) -> bool:
    if part.holds_headline and part.size > page.size / 3:
        return True
    if part.prose <= max(page.prose / 2, SHORT_ARTICLE) or part.tag in ("aside", "footer"):
        return False
    return main is None or part.element.closest(_MAIN) is not None or not main.text.strip()


def _choose(parts: list[_Part], declared: str) -> Element:
    page, left = parts[0], [part for part in parts if not part.gone]
    marked = [p for p in left if p.tag == "main" or p.element.attr("role") == "main"]
    region = max(marked, key=lambda part: part.size, default=page)
    if region.prose < page.prose / 3 and region.size < page.size / 3:
        region = page
    best = max((part for part in left if part.tag != "p"), key=lambda part: part.merit)
    cards = [part for part in left if part.is_card and not part.parent.is_card]
    if declared == "listing":
        return region.element
    if declared == "article":
        is_article = best.prose >= SHORT_ARTICLE
    elif not declared and len(cards) >= CARDS_OF_A_LISTING:
        if sum(card.size for card in cards) > region.prose / 2:
            return region.element
        is_article = region is page
    else:
        is_article = not declared and region is page and best.prose > max(page.size / 2, 1000)
    if is_article:
        _trim(parts, best)
        return best.element
    if declared == "product" or (len(cards) < CARDS_OF_A_LISTING and region.prose > 2 * SENTENCE):
        for card in cards:
            card.gone = card is not region
        _add_up(parts)
    return region.element


def _trim(parts: list[_Part], article: _Part) -> None:
    inside = {article}
    for part in parts[1:]:
        if part.parent in inside:
            inside.add(part)
            if part.parent.gone:
                part.gone = True
            elif part.prose < article.prose / 3 and part.tag != "h1":
                only_links = part.linked > 0.7 * part.size and not part.prose
                only_links = only_links and part.tag in ("div", "ul", "p", "section")
                part.gone |= part.kind == _TRIMMING or part.is_card or only_links
