"""The URLs in one cell or line, out of whatever people and spreadsheets wrap them in."""

import re

from core.urls import BLANKS, trim

_WRAPPERS = {'"': '"', "'": "'", "<": ">", "“": "”", "‘": "’", "`": "`", "(": ")"}
_BULLET = re.compile(r"(?:[-*•·–>]+|\d{1,5}[.)])\s+")
_URL = re.compile(r"https?://", re.IGNORECASE | re.ASCII)
_NEAR_MISS = re.compile(r"\S*:/|www\.|/\S|[\w-]+(?:\.[\w-]+)*\.[^\W\d]{2,}(?:/|$)", re.IGNORECASE)
_FORMULA = re.compile(
    r'=\s*(?:HYPERLINK\s*\(\s*"((?:[^"]|"")*+)"\s*[,;)]|"([^"]*)"$)', re.IGNORECASE
)
_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\((\S+)\)")
_REMARK = re.compile(r"\S+(?:[,;:.]\s|\s+[-–—(\[|<=→#])")
_FILE_NAME = re.compile(r"\.[a-z]{2,4}$", re.IGNORECASE)
_BETWEEN = re.escape(f",;|，；、{BLANKS}")
_GAP = re.compile(f"(?<![{_BETWEEN}])([{_BETWEEN}]++)(?=https?://)", re.IGNORECASE)
_IN_SENTENCE = re.compile(
    r"https?://(?:(?!\]\(|'[,\]]|[,;|]https?://)[^\s<>\"“”`])+", re.IGNORECASE
)
_AFTER_A_WORD = re.compile(r"(?<!\S)(?:(?!://)\S)*+(?<=[^\W\d]|:) +[(<\"“]?https?://", re.I)
_MISTYPED_HOST = re.compile(r"https?://[^/?#,;]*+[,;]", re.IGNORECASE)
_OPENER_OF = {")": "(", "]": "["}


def unwrap(cell: str) -> str:
    text = trim(cell)
    if text.startswith("="):
        return formula_target(text) or text
    if link := _MARKDOWN_LINK.fullmatch(text):
        return link[1]
    if closing := _WRAPPERS.get(text[:1]):
        if len(text) > 1 and text.endswith(closing):
            return trim(text[1:-1].replace('""', '"'))
        if text[0] == "'":  # A spreadsheet's mark for "this is text".
            return trim(text[1:])
    return text


def list_item(line: str) -> str:
    """Without the bullet or number before it, and the comma after it."""
    text = trim(line)
    if bullet := _BULLET.match(text):
        text = text[bullet.end() :]
    return text.rstrip(",;")


def formula_target(formula: str) -> str:
    """The address in `=HYPERLINK("…", …)`, unless the formula computes it."""
    match = _FORMULA.match(formula)
    return trim((match[1] or match[2] or "").replace('""', '"')) if match else ""


def holds_url(cell: str) -> bool:
    return "://" in cell and bool(_URL.match(unwrap(cell)))


def resembles_url(cell: str) -> bool:
    """True of `example.com/a` and `htp://example.com` too, which are mistakes and not headings."""
    return bool(_NEAR_MISS.match(unwrap(cell)[:300]))


def has_remark(url: str) -> bool:
    """True of `https://example.com/a - new`, but not of `https://example.com/a - new.pdf`."""
    return bool(_URL.match(url) and _REMARK.match(url) and not _FILE_NAME.search(url))


def has_mistyped_host(url: str) -> bool:
    """True of `https://example,com/a`, which a browser would accept."""
    return bool(_MISTYPED_HOST.match(url))


def has_bare_host(url: str) -> bool:
    """True of `https://exa`, which is what a stray space leaves of `https://exa mple.com`."""
    return not any(mark in url.partition("://")[2] for mark in "./:")


def may_run_on(line: str) -> bool:
    """Whether the words after a URL might be no part of it."""
    return not (has_bare_host(line.split()[0]) or _FILE_NAME.search(line))


def is_sentence(line: str) -> bool:
    return "\t" not in line.strip() and bool(_AFTER_A_WORD.search(line))


def urls_among_words(line: str) -> list[str]:
    return list(map(_without_punctuation, _IN_SENTENCE.findall(line)))


def _without_punctuation(url: str) -> str:
    if url.endswith("..."):
        return url  # Shortened, which is a reason to leave it out.
    url = url.rstrip(".,;:!?'’*")
    opener = _OPENER_OF.get(url[-1])
    if opener and url.count(opener) < url.count(url[-1]):
        return url[:-1].rstrip(".,;:!?'’")
    return url


def urls_in(cell: str) -> list[str]:
    text = unwrap(cell)
    if text.count("://") < 2 or not _URL.match(text):
        return [text]
    first, *rest = _GAP.split(text)
    urls = [[first]]
    in_query = "?" in first
    for gap, part in zip(rest[::2], rest[1::2], strict=True):
        # A query can list other URLs: ?images=https://…,https://…
        if in_query and not gap.strip(",;|"):
            urls[-1] += gap, part
        else:
            urls.append([part])
            in_query = "?" in part
    return ["".join(parts) for parts in urls]
