from collections import Counter
from datetime import UTC
from typing import Any

from django.db import migrations, models

from core.urls import host_of

CANCELLED = 4


def count_cancelled(apps: Any, _: object) -> None:
    """Totals come from batches, which stay. Only rows that are not purged yet name a host."""
    batches, rows, usage = (
        apps.get_model("submissions", name).objects for name in ("Batch", "Submission", "Usage")
    )
    counts: Counter[tuple[int, Any, str]] = Counter()
    for batch in batches.filter(cancelled__gt=0).iterator():
        day = batch.created_at.astimezone(UTC).date()
        counts[batch.account_id, day, "/own"] += batch.cancelled
        if batch.pool_id:
            counts[batch.pool_id, day, "/customers"] += batch.cancelled
        ids = (batch.first_id, batch.first_id + batch.total - 1)
        urls = rows.filter(pk__range=ids, status=CANCELLED).values_list("url", flat=True)
        counts.update((batch.account_id, day, host_of(url)) for url in urls)
    for (account_id, day, host), count in counts.items():
        usage.filter(account_id=account_id, day=day, host=host).update(cancelled=count)


class Migration(migrations.Migration):
    dependencies = [("submissions", "0004_restores_and_interventions")]
    operations = [
        migrations.AddField(
            model_name="usage",
            name="cancelled",
            field=models.BigIntegerField(db_default=0, help_text="A part of `failed`."),
        ),
        migrations.RunPython(count_cancelled, migrations.RunPython.noop),
    ]
