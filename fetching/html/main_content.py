"""Cuts a page down to what it is about: an article, a product, a manual's page, or a listing.

What is marked or named as the site's furniture goes first. Of an article, the element with the most
running text and the least else is kept. Any other page keeps all of its main region, since prices,
tables and lists of links are its content.

Selectors and text come from the parser's C code. Telling running text from the rest takes a walk in
Python, which costs many times as much, so an element is weighed only when a decision rests on it.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, islice, takewhile

from turbohtml import Document, Element, Node, Text

MAX_ELEMENTS = 100_000  # A larger page only loses what is marked as furniture.
SENTENCE = 60  # Sizes are in bytes of UTF-8, which evens out scripts with short words.
SHORT_ARTICLE = 250
LARGEST_CARD = 700
CARD_ELEMENTS, CARD_DEPTH = 300, 20  # At most, so that empty markup cannot make the search long.
CARDS_OF_A_LISTING = 8
LONGEST_NAMES = 300  # Of an element's classes and id, in characters.

_NEVER_CONTENT = (
    "script,style,noscript,template,svg,canvas,iframe,object,embed,video,audio,select,textarea,"
    "input,nav,dialog,a.headerlink,button:not(:has(*))"
)
_MAIN = "main,[role=main]"
_ASIDE = ":is(aside,footer):not(blockquote *,[class*=note],[role*=note],[role=main])"
_LINK = 'a[href]:not([href=""],[href^="#"])'
_TELLING_TAGS = ("aside", "button", "figcaption", "footer", "header", "label")
_TELLING_ATTRIBUTES = "[hidden],[style],[role],[id]"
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
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_GROUPS = frozenset(["div", "ul", "ol", "section", "article", "li"])

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_STATES = re.compile(
    r"(?<!\S)(?:(?:tag|category|has|no|with|is|format|topic)[-_]\S+|[^\s:\[]*+[:\[]\S*)"
)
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
    """An element that is a block or has a telling name, with the totals of all that it holds."""

    __slots__ = ("element", "inner", "linked", "prose", "size")

    def __init__(self, element: Element) -> None:
        self.element = element
        self.inner: list[_Part] = []
        self.size = self.linked = self.prose = 0

    @property
    def merit(self) -> float:
        return self.prose - 0.6 * (self.size - self.prose)

    def add_up(self) -> None:
        """Once, after its inner parts. Until then, the totals are of its own text."""
        own, linked = self.size, self.linked
        if own > linked and (
            (own - linked >= SENTENCE and own > 1.5 * linked)
            or self.element.tag in ("pre", "td", "th")
        ):
            self.prose = own
        for part in self.inner:
            self.size += part.size
            self.linked += part.linked
            self.prose += part.prose


class _Scales(dict[Element, _Part]):
    """Weighs each element when it is first asked for. Once the tree has changed, take new ones."""

    def __init__(
        self, body: Element, kinds: dict[Element, int], around_headline: set[Element]
    ) -> None:
        self.body, self.kinds, self.around_headline = body, kinds, around_headline

    def __missing__(self, top: Element) -> _Part:
        cards, kinds, parts = self.cards, self.kinds, [_Part(top)]
        waiting = [(top, parts[0], top.closest(_LINK) is not None)]
        while waiting:
            element, part, linked = waiting.pop()
            for child in element.children:
                if type(child) is Text:
                    size = len(child.data.strip().encode())
                    part.size += size
                    if linked:
                        part.linked += size
                elif type(child) is Element:
                    tag, inner = child.tag, part
                    if tag in _BLOCKS or child in kinds:
                        if child in cards:
                            self[child] = card = _Part(child)
                            card.size, card.linked = _size(child), _linked_size(child)
                        if child in self:
                            part.inner.append(self[child])
                            continue
                        parts.append(inner := _Part(child))
                        part.inner.append(inner)
                    if tag in ("pre", "code"):
                        inner.size += len(child.text)
                    else:
                        waiting.append(
                            (child, inner, linked or (tag == "a" and child.matches(_LINK)))
                        )
        for part in reversed(parts):
            part.add_up()
        self.update((part.element, part) for part in parts)
        return parts[0]

    @cached_property
    def page_size(self) -> int:
        return _size(self.body)

    @cached_property
    def cards(self) -> set[Element]:
        """A card is a small teaser, whose text is not running text."""
        return set(self.find_cards())

    def find_cards(self) -> Iterator[Element]:
        """Each once. Of cards that lie in each other, the outermost counts."""
        is_small, teases, found = cache(self._is_small), cache(self._teases), set[Element]()
        teasers = [
            element
            for element, kind in self.kinds.items()
            if kind == _TEASER and self.body in element.ancestors
        ]
        for start in chain(self.body.iter_elements(_HEADINGS), teasers):
            around = list(takewhile(is_small, islice(_outwards(start), CARD_DEPTH)))
            card = next(filter(teases, reversed(around)), None)
            if card is not None and card not in found:
                found.add(card)
                yield card

    def _is_small(self, element: Element) -> bool:
        if element in self.around_headline or any(
            islice(element.iter_elements(), CARD_ELEMENTS, None)
        ):
            return False
        return not _reaches(element, LARGEST_CARD)

    def _teases(self, element: Element) -> bool:
        """By its name, or by having one heading that is a link."""
        if self.kinds.get(element) == _TEASER:
            return True
        headings = element.iter_elements(_HEADINGS) if element.tag in _GROUPS else ()
        return sum(_linked_size(heading) > 0.9 * _size(heading) for heading in headings) == 1


def extract(document: Document) -> Element:
    """The document is spoiled for any other use."""
    declared = _declared_type(document)
    body = document.select_one("body")
    if body is None:
        return Element("div")
    body.remove(_NEVER_CONTENT)
    if body.xpath("count(.//*) > $most", most=MAX_ELEMENTS):
        return body
    dropped = _drop(body.select(f"{_ASIDE}:not(:has(h1,{_MAIN}))"))
    headline, main = _headline(document, body), body.select_one(_MAIN)
    new_scales = partial(_Scales, body, _kinds(body), set(_outwards(headline)))
    dropped += _drop(_discussions(new_scales(), main))
    dropped += _drop(_furniture(new_scales(), main))
    if main is None and not _reaches(body, 1):  # Its names mislead: there is nothing else.
        body.extend(dropped)
        return body
    content = _choose(new_scales(), declared)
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


def _kinds(body: Element) -> dict[Element, int]:
    """Of all that are not plain, except in code: highlighters have classes such as `comment`."""
    named = [
        element
        for element in body.select("[class]")
        if _kind_by_name((element.attr("class") or "")[:LONGEST_NAMES])
    ]
    suspects = chain(body.iter_elements(_TELLING_TAGS), body.select(_TELLING_ATTRIBUTES), named)
    return {
        element: kind
        for element in dict.fromkeys(suspects)
        if (kind := _kind(element)) and element.closest("pre,code") in (None, element)
    }


def _kind(element: Element) -> int:
    tag = element.tag
    if tag in ("button", "label"):
        return _FURNISHING
    if tag == "figcaption":
        return _TRIMMING
    if tag in ("aside", "footer"):
        return _FURNISHING if element.matches(_ASIDE) else _PLAIN
    if tag == "header" and element.closest("main,article,section,[role=main]") is None:
        return _FURNISHING
    attributes, names = element.attrs, element.attr("class") or ""
    if len(attributes) > bool(names) and tag != "a":
        style = element.attr("style")
        if "hidden" in attributes or (style and _UNSEEN_STYLE.search(style)):
            return _PLAIN if element.attr("role") == "tabpanel" else _FURNISHING
        if element.attr("role") in _FURNITURE_ROLES:
            return _FURNISHING
        # Elsewhere, and in a manual's sections, an id is made from a heading's words.
        if tag in ("div", "ul", "ol", "form") and not names.startswith("sect"):
            names += f" {element.attr('id') or ''}"
    return _kind_by_name(names[:LONGEST_NAMES])


@lru_cache(20_000)
def _kind_by_name(names: str) -> int:
    if not _UNSEEN_CLASSES.isdisjoint(names.split()) and not _SHOWN_WHEN_WIDE.search(names):
        return _FURNISHING
    words = set(map(str.lower, _WORDS.findall(_STATES.sub("", names))))
    if words & _DISCUSSION:
        return _APART
    if words & _FURNITURE:
        return _FURNISHING
    if words & {"teaser", "teasers"}:
        return _TEASER
    return _TRIMMING if words & _TRIMMINGS else _PLAIN


def _size(node: Node) -> int:
    text = node.data.strip() if type(node) is Text else "".join(node.stripped_strings)
    return len(text.encode())


def _reaches(element: Element, size: float) -> bool:
    """It reads no more of a large element than it must."""
    for text in element.stripped_strings:
        if (size := size - len(text.encode())) <= 0:
            return True
    return size <= 0


def _linked_size(element: Element) -> int:
    if element.closest(_LINK) is not None:
        return _size(element)
    return sum(map(_size, element.select(_LINK)))


def _outwards(element: Node | None) -> Iterator[Element]:
    """The element, and those around it within the body."""
    while type(element) is Element and element.tag != "body":
        yield element
        element = element.parent


def _drop(elements: list[Element]) -> list[Element]:
    """Return those that lay in no other."""
    among = set(elements)
    outermost = [each for each in dict.fromkeys(elements) if among.isdisjoint(each.ancestors)]
    return [element.extract() for element in outermost]


def _discussions(scales: _Scales, main: Element | None) -> list[Element]:
    spared = scales.around_headline.union(_outwards(main))
    return [
        element
        for element, kind in scales.kinds.items()
        if kind == _APART and element not in spared and _size(element) < scales.page_size
    ]


def _furniture(scales: _Scales, main: Element | None) -> list[Element]:
    """A name does not count against what holds the page's text, as `content-sidebar-wrap` does."""
    around_main, is_marked = set(_outwards(main)), main is not None and _reaches(main, 1)
    return [
        element
        for element, kind in scales.kinds.items()
        if kind == _FURNISHING
        and element not in around_main
        and not _holds_the_text(scales, element, is_marked)
    ] + list(_boxes_of_links(scales))


def _holds_the_text(scales: _Scales, element: Element, is_marked: bool) -> bool:
    """`is_marked`: the page has a main region, with text in it."""
    if element in scales.around_headline and _size(element) > scales.page_size / 3:
        return True
    if element.tag in ("aside", "footer") or (is_marked and element.closest(_MAIN) is None):
        return False
    if not _reaches(element, SHORT_ARTICLE):
        return False
    prose = scales[element].prose
    return prose > SHORT_ARTICLE and prose > scales[scales.body].prose / 2


def _boxes_of_links(scales: _Scales) -> Iterator[Element]:
    """Those under a heading such as "You may also like"."""
    for heading in scales.body.iter_elements(_HEADINGS):
        if _LEADS_ELSEWHERE.match(heading.text.strip()) and not _reaches(heading, SENTENCE):
            around = _outwards(heading.parent)
            box = next((e for e in around if e.tag in _BLOCKS or e in scales.kinds), None)
            if box is None or box in scales.around_headline:
                continue
            if box in scales.cards or scales[box].prose < scales[box].linked:
                yield box


def _choose(scales: _Scales, declared: str) -> Element:
    region = _region(scales)
    if declared == "listing":
        return region
    some_cards = len(list(islice(scales.find_cards(), CARDS_OF_A_LISTING)))
    has_many = some_cards == CARDS_OF_A_LISTING
    if declared == "article" or (not declared and region is scales.body):
        page = scales[scales.body]
        parts = (part for part in scales.values() if part.element.tag != "p")
        best = max(parts, key=lambda part: part.merit)
        if declared:
            is_article = best.prose >= SHORT_ARTICLE
        elif has_many:
            is_article = sum(map(_size, scales.cards)) <= page.prose / 2
        else:
            is_article = best.prose > max(page.size / 2, 1000)
        if is_article:
            _drop(list(_trimmings(scales, best)))
            return best.element
    if declared == "product" or (
        some_cards and not has_many and scales[region].prose > 2 * SENTENCE
    ):
        _drop(list(scales.cards.difference(_outwards(region))))
    return region


def _region(scales: _Scales) -> Element:
    """The largest that is marked as main, unless most of the page lies outside it."""
    body = scales.body
    if not (marked := body.select(_MAIN)):
        return body
    region = max(marked, key=_size) if marked[1:] else marked[0]
    beside = (chain(each.previous_siblings, each.next_siblings) for each in _outwards(region))
    is_small = not _reaches(region, sum(map(_size, chain.from_iterable(beside))) / 2)
    return body if is_small and scales[body].prose / 3 > scales[region].prose else region


def _trimmings(scales: _Scales, article: _Part) -> Iterator[Element]:
    waiting = list(article.inner)
    while waiting:
        part = waiting.pop()
        element, tag = part.element, part.element.tag
        only_links = part.linked > 0.7 * part.size and not part.prose
        if (part.prose < article.prose / 3 and tag != "h1") and (
            scales.kinds.get(element) == _TRIMMING
            or element in scales.cards
            or (only_links and tag in ("div", "ul", "p", "section"))
        ):
            yield element
        else:
            waiting += part.inner
