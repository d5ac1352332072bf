from core.tasks import Queue, register
from webhooks.events import SEND_TASK
from webhooks.purge import purge
from webhooks.senders import start_senders

register(SEND_TASK, start_senders, queue=Queue.JOBS, every=2, at_once=2)
register("webhooks.purge", purge, queue=Queue.JOBS, every=600)
