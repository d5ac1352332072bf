"""Whether a page is worth sending to a search engine."""

from contextlib import suppress

from fetching import engine_robots
from fetching.fetcher import (
    BUSY,
    HTML_TYPES,
    MAX_PAGE_BYTES,
    Disallowed,
    Fetcher,
    FetchFailed,
    TooLarge,
)
from fetching.html.document import Html, canonical_in_headers

PASSED = ""


async def objection_to(fetcher: Fetcher, url: str) -> str:
    """Why the URL is held back, or `PASSED`. Raises `FetchFailed` where another try may differ."""
    if not (await fetcher.robots(url)).allows_engine(url, "google"):
        return "robots.txt blocks it"
    body = bytearray()
    try:
        async with fetcher.open(url, follow=lambda _: False) as reply:
            if reply.status == 200 and reply.media_type in HTML_TYPES:
                with suppress(TooLarge):  # Its head is enough.
                    async for chunk in reply.chunks(MAX_PAGE_BYTES):
                        body += chunk
    except Disallowed:
        return "robots.txt does not let our checker fetch it"
    if reply.location:
        return f"it redirects to {reply.location}"
    if reply.status >= 500 or reply.status in (*BUSY, 408):
        raise FetchFailed(f"it answered HTTP {reply.status}")
    if reply.status != 200:
        return f"it answered HTTP {reply.status}"
    page = Html(bytes(body), url, reply.charset)
    headers = (("robots", value) for value in reply.all_headers("X-Robots-Tag"))
    if (page.noindex_for() | engine_robots.shut_out(headers)) & engine_robots.MAIN_ENGINES:
        return "it is marked noindex"
    for canonical in (canonical_in_headers(url, reply.all_headers("Link")), page.canonical()):
        if canonical and canonical != url:
            return f"its canonical URL is {canonical}"
    return PASSED


def reason(objection: str) -> str:
    return f"Held back by the page check: {objection}."
