from functools import partial

from core.jobs import heartbeat
from core.jobs.tasks import Queue, register
from crawlme.ops import scheduled_audit

scheduled_audit.AUDITING.register(Queue.JOBS, every=600)

for queue in Queue:
    register(
        f"crawlme.heartbeat.{queue}",
        partial(heartbeat.record, queue.value),
        queue=queue,
        every=heartbeat.INTERVAL_SECONDS,
    )
