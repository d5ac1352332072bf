from core.tasks import Queue, register
from providers import checks, follow_ups, inspections, reports, sites

follow_ups.ARRANGING.register(Queue.DELIVERIES, every=10)
register(inspections.TASK, inspections.inspect_due, queue=Queue.JOBS, every=60, at_once=2)
reports.FETCHING.register(Queue.JOBS, every=60)
register("check_credentials", checks.check_due, queue=Queue.JOBS, every=60)
register(checks.SITES_TASK, sites.check_due, queue=Queue.JOBS, every=60, at_once=2)
