"""Pages that say "not found" with a status of 200."""

import re

import turbohtml

from fetching.html.shells import text_length

LONGEST = 1000  # In characters. A longer page is about the error.

_SEPARATORS = re.compile(r" [-\N{EN DASH}\N{EM DASH}] |[|:·»!.,()]")
_NOT_FOUND = re.compile(
    r"(?:error |http )?404(?: error)?(?: (?:page |file )?not found)?"
    r"|(?:(?:the|this|that) )?(?:requested )?(?:page|product|article|post|item|file|content)"
    r"(?: you(?: are|'re| were)? (?:looking for|requested))?(?: was| is)?"
    r" (?:not found|(?:could not|couldn't|cannot|can't) be found|(?:does not|doesn't) exist"
    r"|no longer exists)"
    r"|not found|nothing found|we (?:couldn't|could not|can't|cannot) find (?:that|this|the) page"
    r"|seite (?:wurde )?nicht gefunden|page (?:introuvable|non trouvée)|página no encontrada"
    r"|página não encontrada|pagina non trovata|pagina niet gevonden|nie znaleziono strony"
    r"|stránka nenalezena|страница не найдена|ページが見つかりません|页面不存在|页面未找到"
    r"|페이지를 찾을 수 없습니다"
)


def says_not_found(document: turbohtml.Document, title: str) -> bool:
    """Its title or first heading says so and nothing else, and it has little more to say."""
    heading = document.select_one("h1")
    said = title if heading is None else f"{title}|{' '.join(heading.text[:300].split())}"
    phrases = _SEPARATORS.split(said.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    if not any(_NOT_FOUND.fullmatch(phrase.strip()) for phrase in phrases):
        return False
    links = sum(len("".join(link.text.split())) for link in document.select("a")[:2000])
    return text_length(document) - links < LONGEST
