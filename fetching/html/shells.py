"""Signs, in a page as it was sent, that scripts make what a search engine would read of it."""

import re
from enum import StrEnum

import turbohtml

FEW_LINKS = 3
NO_TEXT = 50  # In characters: "Loading" and a link to skip it.
LITTLE_TEXT = 200  # A menu and a footer.

_RUNNABLE = ("", "module", "text/javascript", "application/javascript")
_MOUNT_POINTS = "#root,#app,#__next,#__nuxt,#___gatsby,#svelte,app-root,main,[ng-view],[ui-view]"
_CHANGES_TAGS = re.compile(r"createElement|querySelector|getElement|insertAdjacent|\.write\(|\$\(")


class Sign(StrEnum):
    SHELL = "shell"  # There is nothing to read without its scripts. The others are only hints.
    EMPTY_MOUNT_POINT = "empty_mount_point"
    FEW_LINKS = "few_links"
    SCRIPTED_TAGS = "scripted_tags"


def sign_of(document: turbohtml.Document, links: int) -> str:
    """Every plain page passes through here, so the cheap questions come first."""
    scripts = [
        script
        for script in document.iter_elements("script")
        if (script.attr("type") or "").strip().lower() in _RUNNABLE
    ]
    if not scripts:
        return ""
    if any(map(_is_vacant, document.select(_MOUNT_POINTS))):
        shell = text_length(document) < LITTLE_TEXT
        return (Sign.SHELL if shell else Sign.EMPTY_MOUNT_POINT).value
    if links < FEW_LINKS:
        shell = not links and text_length(document) < NO_TEXT and not document.select_one("img")
        return (Sign.SHELL if shell else Sign.FEW_LINKS).value
    if any(_sets_tags(script.text) for script in scripts):
        return Sign.SCRIPTED_TAGS.value
    return ""


def text_length(document: turbohtml.Document) -> int:
    """Of what a reader sees, without its white space."""
    body = document.select_one("body")
    if body is None:
        return 0
    unseen = body.select(":is(script,style,noscript):not(noscript *)")
    return _characters(body.text) - sum(_characters(element.text) for element in unseen)


def _characters(text: str) -> int:
    return sum(map(len, text.split()))


def _is_vacant(element: turbohtml.Element) -> bool:
    return element.select_one("a[href],img,form,h1") is None and _characters(element.text) < NO_TEXT


def _sets_tags(source: str) -> bool:
    return ("canonical" in source or "noindex" in source) and bool(_CHANGES_TAGS.search(source))
