from core.jobs.tasks import Queue
from webhooks.purge import purge
from webhooks.sending import SENDING

SENDING.register(Queue.JOBS, every=2)
purge.register(every=600)
