from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="AuditSchedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(null=True)),
                ("breaches", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="MetricTotal",
            fields=[
                ("series", models.TextField(primary_key=True, serialize=False)),
                ("description", models.TextField()),
                ("value", models.FloatField()),
            ],
        ),
    ]
