from functools import partial

from core.jobs.runner import Kind
from core.jobs.tasks import Queue
from imports import checking, feeding, lifecycle, purge, staging
from imports.files.reader import read_upload
from imports.models import Source
from imports.sources.sitemaps import read_sitemap

# Few, since each can keep a million URLs in mind, and none waits on a host.
READING_FILES = Kind(
    lifecycle.reading_task(Source.FILE),
    partial(staging.unread, Source.FILE),
    partial(staging.read, reader=read_upload),
    threads=3,
    share=1,
    turn_seconds=2,
)
READING_SITEMAPS = Kind(
    lifecycle.reading_task(Source.SITEMAP),
    partial(staging.unread, Source.SITEMAP),
    partial(staging.read, reader=read_sitemap),
    threads=24,
    share=4,
    turn_seconds=3,
)

READING_FILES.register(Queue.JOBS, every=5)
READING_SITEMAPS.register(Queue.JOBS, every=5)
checking.CHECKING.register(Queue.CRAWLS, every=5)
feeding.ADVANCING.register(Queue.JOBS, every=2)
purge.tidy.register(every=30)
