"""The event loop that fetching runs on, and the way from it to the database."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import uvloop
from django.db import close_old_connections

from core.db import sql

Result = TypeVar("Result")

# Apart from the loop's own threads, which slow DNS could fill while a lease runs out.
_database_threads = ThreadPoolExecutor(8, "crawl-database")


def run(work: Coroutine[Any, Any, Result]) -> Result:
    """Call outside any transaction."""
    sql.release()
    return uvloop.run(work)


async def in_database(function: Callable[..., Result], *arguments: Any) -> Result:
    def call() -> Result:
        try:
            return function(*arguments)
        finally:
            close_old_connections()

    return await asyncio.get_running_loop().run_in_executor(_database_threads, call)
