from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("providers", "0009_cooldowns_and_sites"),
    ]

    operations = [
        migrations.AddField(
            model_name="followup",
            name="reached",
            field=models.SmallIntegerField(db_default=0, help_text="The engines told of `done`."),
        ),
        migrations.AlterField(
            model_name="followup",
            name="done",
            field=models.JSONField(help_text="To note as sent, and learn the index status of."),
        ),
    ]
