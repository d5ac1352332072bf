import gc
import os
import sys
from importlib import import_module

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    os.umask(0o077)  # The data folder may be one that others can enter.
    gc.disable()  # Importing makes many objects and no garbage.
    module = os.environ.setdefault("DJANGO_SETTINGS_MODULE", "crawlme.settings")
    try:
        import_module(module)  # Django would hide the cause behind "Unknown command".
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"CrawlMe cannot start: {error}")
    django.setup()
    gc.freeze()
    gc.enable()
    execute_from_command_line(sys.argv)
