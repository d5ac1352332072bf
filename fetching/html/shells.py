"""Signs, in a page as it was sent, that scripts make what a search engine would read of it."""

import re
from enum import StrEnum

import turbohtml

FEW_LINKS = 3
MAX_SCRIPTS = 50
NO_TEXT = 50  # In characters: "Loading" and a link to skip it.
LITTLE_TEXT = 200  # A menu and a footer.

_RUNNABLE = ("", "module", "text/javascript", "application/javascript")
_MOUNT_IDS = {"root", "app", "__next", "__nuxt", "___gatsby", "svelte"}
# A selector that names one tag is looked up in an index. A list of them walks the whole tree.
_MOUNT_POINTS = ("main", "app-root", "div[ng-view]", "div[ui-view]")
_NAMES_TAGS = re.compile(r"""rel["']?\s*[=:,]\s*["'`]?canonical|noindex""")
_CHANGES_TAGS = re.compile(r"createElement|querySelector|getElement|insertAdjacent|\.write\(|\$\(")


class Sign(StrEnum):
    SHELL = "shell"  # There is nothing to read without its scripts. The others are only hints.
    EMPTY_MOUNT_POINT = "empty_mount_point"
    FEW_LINKS = "few_links"
    SCRIPTED_TAGS = "scripted_tags"


def sign_of(document: turbohtml.Document, links: int) -> str:
    """Every plain page passes through here, so the cheap questions come first."""
    scripts = _scripts(document)
    if not scripts:
        return ""
    if any(map(_is_vacant, _mount_points(document))):
        shell = text_length(document) < LITTLE_TEXT
        return (Sign.SHELL if shell else Sign.EMPTY_MOUNT_POINT).value
    if links < FEW_LINKS:
        shell = not links and text_length(document) < NO_TEXT and not document.select_one("img")
        return (Sign.SHELL if shell else Sign.FEW_LINKS).value
    if any(sets_tags(script.text) for script in scripts):
        return Sign.SCRIPTED_TAGS.value
    return ""


def script_files(document: turbohtml.Document) -> list[str]:
    """Their addresses, as written."""
    sources = (script.attr("src") for script in _scripts(document)[:MAX_SCRIPTS])
    return list(filter(None, sources))


def _scripts(document: turbohtml.Document) -> list[turbohtml.Element]:
    return [
        script
        for script in document.select("script")
        if (script.attr("type") or "").strip().lower() in _RUNNABLE
    ]


def text_length(document: turbohtml.Document) -> int:
    """Of what a reader sees, without its white space."""
    body = document.select_one("body")
    if body is None:
        return 0
    unseen = body.select(":is(script,style,noscript):not(noscript *)")
    return _characters(body.text) - sum(_characters(element.text) for element in unseen)


def _characters(text: str) -> int:
    return sum(map(len, text.split()))


def _mount_points(document: turbohtml.Document) -> list[turbohtml.Element]:
    found = [div for div in document.select("div[id]") if div.attr("id") in _MOUNT_IDS]
    for selector in _MOUNT_POINTS:
        found += document.select(selector)
    return found


def _is_vacant(element: turbohtml.Element) -> bool:
    return element.select_one("a[href],img,form,h1") is None and _characters(element.text) < NO_TEXT


def sets_tags(source: str) -> bool:
    if "canonical" not in source and "noindex" not in source:
        return False
    return bool(_NAMES_TAGS.search(source) and _CHANGES_TAGS.search(source))
