from functools import partial

from core.tasks import Queue, register
from imports import feeding, lifecycle, purge, sitemaps, staging
from imports.files.reader import read_upload
from imports.models import Source
from imports.page_checks.job import check_due
from imports.watches import purge as watch_purge
from imports.watches import rounds

register(
    lifecycle.reading_task(Source.FILE),
    partial(staging.read_due, Source.FILE, read_upload),
    queue=Queue.JOBS,
    every=5,
    at_once=2,
)
register(feeding.TASK, feeding.advance_due, queue=Queue.JOBS, every=2, at_once=2)
register(lifecycle.TIDY_TASK, purge.tidy, queue=Queue.JOBS, every=30)

register(
    lifecycle.reading_task(Source.SITEMAP),
    sitemaps.read_due,
    queue=Queue.JOBS,
    every=5,
    at_once=sitemaps.WORKERS,
)
register(rounds.TASK, rounds.run_due, queue=Queue.JOBS, every=5, at_once=rounds.WORKERS)
register("imports.check_pages", check_due, queue=Queue.JOBS, every=1, at_once=4)
register("imports.purge_watches", watch_purge.purge, queue=Queue.JOBS, every=60)
