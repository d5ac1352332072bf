"""The Celery app. Its messages only wake workers: what to do is always read from the database."""

from typing import Any

from celery import Celery
from django.conf import settings

from core.jobs import tasks
from core.jobs.broker import broker_settings


def build_app() -> Celery:
    app = Celery("crawlme", fixups=[])
    schedule: dict[str, Any] = {}
    for task in tasks.REGISTRY.values():
        app.task(name=task.name, queue=task.queue, typing=False)(_body(task))
        schedule[task.name] = {"task": task.name, "schedule": task.every}
    app.conf.update(
        **broker_settings(),
        beat_schedule=schedule,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_ignore_result=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        # The threads pool acknowledges late, so any prefetch limit would stall wake-ups.
        worker_prefetch_multiplier=0,
        worker_redirect_stdouts=False,
        timezone=settings.TIME_ZONE,
    )
    return app


def _body(task: tasks.Task) -> Any:
    def run() -> None:
        task.run_in_worker()

    return run
