from core.jobs.tasks import Queue, register
from providers.connections.lending.loans import hosts_taken_back
from providers.signals import check_ended, report_ended
from submissions import rebates
from submissions.margin import earnings
from submissions.page_checks import holding
from submissions.page_checks.job import CHECKING
from submissions.purge import purge
from submissions.queue import queue_alerts, taken_back
from submissions.queue.dispatch.notify import NOTIFYING
from submissions.queue.dispatch.worker import deliver_due
from submissions.queue.restores.release import searches

# Its only bound on runs at once is the worker's number of threads.
register("deliver", deliver_due, queue=Queue.DELIVERIES, every=1, at_once=10_000)
NOTIFYING.register(Queue.DELIVERIES, every=5)
CHECKING.register(Queue.JOBS, every=1)
holding.expire.register(every=60)
purge.register(every=60)
searches.register(Queue.JOBS, every=10)
register("review_queue", queue_alerts.review, queue=Queue.JOBS, every=30)

report_ended.connect(rebates.pass_on)
check_ended.connect(earnings.note_check)
hosts_taken_back.connect(taken_back.refund)
