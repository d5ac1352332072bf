"""What `auto` has learnt of an account's sites: where a hint is worth rendering for.

Accounts share no lessons, so that one cannot teach another's crawl to skip a page.
"""

import asyncio
import logging
import time

from django.db import Error as DatabaseError
from django.db import transaction

from fetching.loop import in_database
from fetching.models import RenderLessons

logger = logging.getLogger(__name__)

MAX_LESSONS = 1000
LASTING_SECONDS = 7 * 86400
PASSING_SECONDS = 86400  # A site that needed no rendering may start to.


class Lessons:
    """Numbers by name. A loader that asks for none makes no query."""

    def __init__(self, account_id: int) -> None:
        self.account_id = account_id
        self._known: dict[str, list[float]] | None = None  # Each with when it lapses.
        self._new: dict[str, list[float]] = {}
        self._reading = asyncio.Lock()

    async def get(self, name: str) -> float | None:
        if self._known is None:
            async with self._reading:
                if self._known is None:
                    self._known = await in_database(self._read)
        lesson = self._new.get(name) or self._known.get(name)
        return lesson[0] if lesson else None

    @property
    def full(self) -> bool:
        return len(self._new) >= MAX_LESSONS

    def note(self, name: str, value: float, seconds: float) -> None:
        self._new[name] = [value, time.time() + seconds]

    async def save(self) -> None:
        if self._new:
            try:
                await in_database(self._write)
            except DatabaseError as error:
                logger.warning("What rendering showed was not kept: %r", error)

    def _read(self) -> dict[str, list[float]]:
        row, now = RenderLessons.objects.filter(pk=self.account_id).first(), time.time()
        return {name: each for name, each in row.lessons.items() if each[1] > now} if row else {}

    def _write(self) -> None:
        with transaction.atomic():
            row, _ = RenderLessons.objects.select_for_update().get_or_create(pk=self.account_id)
            newest = sorted((self._read() | self._new).items(), key=lambda item: -item[1][1])
            row.lessons = dict(newest[:MAX_LESSONS])
            row.save()
