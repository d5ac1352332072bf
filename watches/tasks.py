from core.jobs import tasks
from core.jobs.tasks import Queue
from watches import monitoring, purge, resuming, rounds  # noqa: F401 - monitoring hears of sites

rounds.WATCHING.register(Queue.JOBS, every=5)
tasks.register(resuming.TASK, resuming.resume, queue=Queue.JOBS, every=2)
purge.purge.register(every=60)
