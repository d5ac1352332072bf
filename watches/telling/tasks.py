from core.jobs.tasks import Queue
from watches.telling import bulletins, reports

bulletins.TELLING.register(Queue.JOBS, every=60)
bulletins.upkeep.register(every=600)
reports.REPORTING.register(Queue.JOBS, every=60)
