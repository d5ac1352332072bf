from core.tasks import Queue, register
from crawls.handover import finish_abandoned
from crawls.purge import purge
from crawls.starting import TASK


def run_crawls() -> None:
    # Imported late, so that only the crawl worker pays for aiohttp and the HTML parser.
    from crawls.engine import run_due

    run_due()


register(TASK, run_crawls, queue=Queue.CRAWLS, every=5, at_once=7)
register("crawls.finish_handovers", finish_abandoned, queue=Queue.JOBS, every=30)
register("crawls.purge", purge, queue=Queue.JOBS, every=60)
