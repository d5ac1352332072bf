from typing import Any

from django.db import migrations
from django.utils import timezone


def keep_excused_waits(apps: Any, _: object) -> None:
    """Parcels change lanes when they get their promise, and a wait for a quota stays no stall."""
    lanes = apps.get_model("submissions", "Lane").objects
    parcels = apps.get_model("submissions", "Parcel").objects
    for lane in lanes.exclude(excused_until=None).iterator():
        waited_until = min(lane.excused_until, timezone.now())
        parcels.filter(lane=lane, since__lt=waited_until).update(since=waited_until)


class Migration(migrations.Migration):
    dependencies = [("submissions", "0002_promises_and_lines")]
    operations = [migrations.RunPython(keep_excused_waits, migrations.RunPython.noop)]
