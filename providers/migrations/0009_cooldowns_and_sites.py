"""Sites and index records go to `sites`, and a rest is now a cooldown. The tables stay."""

import django.db.models.deletion
from django.db import migrations, models

from core.db import content_types


class Migration(migrations.Migration):
    dependencies = [
        ("contenttypes", "0002_remove_content_type_name"),
        ("providers", "0008_inspections_on_leases"),
    ]

    operations = [
        migrations.RenameField(
            model_name="rest",
            old_name="strikes",
            new_name="failures",
        ),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable(
                    name="rest",
                    table="providers_rest",
                ),
                migrations.RenameModel(
                    old_name="Rest",
                    new_name="Cooldown",
                ),
                migrations.AlterField(
                    model_name="cooldown",
                    name="provider",
                    field=models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="cooldowns",
                        to="providers.provider",
                    ),
                ),
                migrations.DeleteModel(
                    name="IndexRecord",
                ),
                migrations.DeleteModel(
                    name="IndexDay",
                ),
                migrations.DeleteModel(
                    name="IndexedHost",
                ),
                migrations.DeleteModel(
                    name="Site",
                ),
            ],
        ),
        content_types.follow({"providers.rest": "providers.cooldown"}),
    ]
