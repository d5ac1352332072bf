from core.jobs.tasks import Queue
from leaving import closing

closing.CLOSING.register(Queue.JOBS, every=30)
