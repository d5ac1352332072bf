from functools import partial

from core import heartbeat
from core.tasks import Queue, register
from crawlme import scheduled_audit

register("crawlme.audit", scheduled_audit.run_if_due, queue=Queue.JOBS, every=600)

for queue in Queue:
    register(
        f"crawlme.heartbeat.{queue}",
        partial(heartbeat.record, queue.value),
        queue=queue,
        every=heartbeat.INTERVAL_SECONDS,
    )
