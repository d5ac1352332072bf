from functools import partial

from core import heartbeat
from core.tasks import Queue, register

for queue in Queue:
    register(
        f"crawlme.heartbeat.{queue}",
        partial(heartbeat.record, queue.value),
        queue=queue,
        every=heartbeat.INTERVAL_SECONDS,
    )
