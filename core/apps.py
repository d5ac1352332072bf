import threading
from typing import Any

from django.apps import AppConfig
from django.db import connections
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules

from core.db import sql


def install_functions(**_: Any) -> None:
    sql.install_functions()


class CoreConfig(AppConfig):
    name = "core"
    verbose_name = "Settings"

    def ready(self) -> None:
        # Django's own store looks for an event loop on every use. No event loop here queries.
        connections._connections = threading.local()  # type: ignore[attr-defined]
        post_migrate.connect(install_functions, sender=self)
        autodiscover_modules("tasks")
