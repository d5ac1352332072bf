from core.jobs.tasks import Queue
from providers import follow_ups
from providers.backlinks import checking
from providers.connections import checks, sites
from providers.index_checks import buying, inspections, reports, search_data

follow_ups.ARRANGING.register(Queue.DELIVERIES, every=10)
inspections.INSPECTING.register(Queue.JOBS, every=60)
search_data.READING.register(Queue.JOBS, every=60)
buying.CHECKING.register(Queue.JOBS, every=30)
checking.CHECKING.register(Queue.JOBS, every=60)
reports.FETCHING.register(Queue.JOBS, every=60)
checks.CHECKING_PROVIDERS.register(Queue.JOBS, every=60)
checks.CHECKING_CREDENTIALS.register(Queue.JOBS, every=60)
checks.forget_old_failures.register(every=600)
sites.CHECKING.register(Queue.JOBS, every=60)
