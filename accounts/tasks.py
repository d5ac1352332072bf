from accounts import alerts
from core.jobs import tasks

tasks.register(alerts.MAIL_TASK, alerts.mail_alerts, queue=tasks.Queue.JOBS, every=300)
