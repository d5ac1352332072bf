from django.db.models import F, Q

import crawls.credits  # noqa: F401 - declares what its holds have spent
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from core.jobs.tasks import Queue
from crawls.models import Crawl, Status
from crawls.purge import purge
from crawls.recording import RECORDING
from crawls.starting import TASK
from crawls.submitting import SUBMITTING


def _run(lease: Lease[Crawl]) -> None:
    # Imported late, so that only the crawl worker pays for the engine.
    from crawls.engine.slices import run

    run(lease)


CRAWLING = Kind(
    TASK,
    # A suspended account's crawl waits, unless it has been stopped and needs making final.
    lambda: Crawl.objects.filter(Q(account__is_active=True) | ~Q(status=Status.RUNNING)),
    _run,
    threads=16,
    share=7,
    on_claim={"false_starts": F("false_starts") + 1},
    turn_seconds=3,
)

CRAWLING.register(Queue.CRAWLS, every=5)
SUBMITTING.register(Queue.JOBS, every=10)
RECORDING.register(Queue.JOBS, every=10)
purge.register(every=60)
