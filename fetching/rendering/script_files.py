"""Whether a site's own script files set a canonical or noindex, which its pages would not show."""

import asyncio

from xxhash import xxh3_64_hexdigest

from fetching.fetcher import Fetcher, FetchFailed
from fetching.html import shells
from fetching.rendering import program
from fetching.rendering.lessons import PASSING_SECONDS, Lessons
from fetching.throttle import Postponed

MAX_FILES = 20  # For one loader: some sites give each page a file of its own.
MAX_BYTES = 2 * 2**20
SECONDS = 5


class ScriptFiles:
    """Each file is read once, as text, so a site with harmless scripts starts no browser."""

    def __init__(self, fetcher: Fetcher, lessons: Lessons) -> None:
        self.fetcher, self.lessons = fetcher, lessons
        self._answers: dict[str, bool] = {}
        self._reading = asyncio.Lock()
        self._files_left = MAX_FILES

    async def set_tags(self, urls: list[str]) -> bool:
        for url in urls:
            if url not in self._answers and self._files_left:
                async with self._reading:
                    if url not in self._answers and self._files_left:
                        self._answers[url] = await self._sets_tags(url)
            if self._answers.get(url):
                return True
        return False

    async def _sets_tags(self, url: str) -> bool:
        lesson = f"script {xxh3_64_hexdigest(url.encode())}"
        if (known := await self.lessons.get(lesson)) is not None:
            return bool(known)
        self._files_left -= 1
        if not program.find():
            return False
        try:
            async with self.fetcher.open(url, seconds=SECONDS, for_open_page=True) as reply:
                if reply.status != 200:
                    return False
                source = b"".join([chunk async for chunk in reply.chunks(MAX_BYTES)])
        except (FetchFailed, Postponed):
            return False
        answer = shells.sets_tags(source.decode("latin-1"))
        self.lessons.note(lesson, answer, PASSING_SECONDS)
        return answer
