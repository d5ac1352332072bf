from accounts import alerts
from accounts.fronts import hosts
from core.jobs import tasks

tasks.register(alerts.MAIL_TASK, alerts.mail_alerts, queue=tasks.Queue.JOBS, every=300)
hosts.CHECKING.register(tasks.Queue.JOBS, every=600)
