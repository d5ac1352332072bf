import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Provider",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=50)),
                ("name", models.CharField(max_length=100)),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                ("position", models.IntegerField(default=0, help_text="Lower goes first.")),
                (
                    "max_in_flight",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Overrides the adapter's own limit.",
                        null=True,
                        verbose_name="calls at once",
                    ),
                ),
                ("encrypted_config", models.TextField(editable=False)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
            ],
            options={
                "ordering": ["position", "id"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("kind", "sandbox")),
                        fields=("kind",),
                        name="one_sandbox",
                    )
                ],
            },
        ),
    ]
