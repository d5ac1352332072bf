from functools import partial

from core.tasks import Queue, register
from imports import feeding, lifecycle, purge, staging
from imports.files.reader import read_upload
from imports.models import Source

register(
    lifecycle.reading_task(Source.FILE),
    partial(staging.read_due, Source.FILE, read_upload),
    queue=Queue.JOBS,
    every=5,
    at_once=2,
)
register(feeding.TASK, feeding.advance_due, queue=Queue.JOBS, every=2, at_once=2)
register(lifecycle.TIDY_TASK, purge.tidy, queue=Queue.JOBS, every=30)
