import io
import zipfile

from django.apps import apps
from django.utils import timezone

from core.db import sql
from leaving.closing import CLOSING
from leaving.models import Closure


def attend():
    """Every closing takes its next step now. Say what they still wait for."""
    Closure.objects.update(due_at=timezone.now())
    CLOSING.run_due()
    return set(Closure.objects.values_list("waiting_for", flat=True))


def unzipped(response):
    assert response.status_code == 200, response.content
    with zipfile.ZipFile(io.BytesIO(response.getvalue())) as archive:
        return {name: archive.read(name).decode("utf-8-sig") for name in archive.namelist()}


def tables_holding(*words):
    found = {}
    for model in apps.get_models(include_auto_created=True):
        for row in sql.fetch_all(f"SELECT * FROM {model._meta.db_table}"):
            if any(word.lower() in str(row).lower() for word in words):
                found[model._meta.label] = row
    return found
