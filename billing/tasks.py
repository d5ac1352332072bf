from billing import low_balance
from billing.payments import events, reconciling
from core.jobs.tasks import Queue

reconciling.RECONCILING.register(Queue.JOBS, every=5)
events.CATCHING_UP.register(Queue.JOBS, every=5)
low_balance.ATTENDING.register(Queue.JOBS, every=30)
