from core.tasks import Queue, register
from crawls.purge import purge
from crawls.starting import TASK
from crawls.submitting import finish_abandoned


def run_crawls() -> None:
    # Imported late, so that only the crawl worker pays for aiohttp and the HTML parser.
    from crawls.engine.slices import run_due

    run_due()


register(TASK, run_crawls, queue=Queue.CRAWLS, every=5, at_once=7)
register("crawls.finish_submissions", finish_abandoned, queue=Queue.JOBS, every=30)
purge.register(every=60)
