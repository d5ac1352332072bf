from core.jobs.tasks import Queue
from watches import purge, rounds

rounds.WATCHING.register(Queue.JOBS, every=5)
purge.purge.register(every=60)
