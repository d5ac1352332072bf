import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Host",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("shares", models.JSONField(default=list)),
                ("resume_at", models.FloatField(default=0, help_text="Seconds since the epoch.")),
                ("used_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
    ]
