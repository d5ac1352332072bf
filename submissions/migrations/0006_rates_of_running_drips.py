from itertools import pairwise
from typing import Any

from django.db import migrations
from django.db.models import Sum


def read_rates(apps: Any, schema_editor: Any) -> None:
    """A drip's pace was kept only in the dates of its waiting shares."""
    batches = apps.get_model("submissions", "Batch").objects
    for batch in list(batches.filter(paced=True, queued__gt=0, daily_rate=0)):
        shares = dict(batch.parcels.values_list("since").annotate(Sum("size")))
        if 0 < (largest := max(shares.values(), default=0)) < batch.total:
            gaps = [(later - sooner).days for sooner, later in pairwise(sorted(shares))]
            rate = largest / max(1, min(gaps, default=1))
            batches.filter(pk=batch.pk).update(daily_rate=rate)


class Migration(migrations.Migration):
    dependencies = [("submissions", "0005_usage_counts_cancelled")]

    operations = [migrations.RunPython(read_rates, migrations.RunPython.noop)]
