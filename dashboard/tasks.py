from django.contrib.sessions.backends.db import SessionStore

from core import tasks

tasks.register("sessions.purge", SessionStore.clear_expired, queue=tasks.Queue.JOBS, every=3600)
