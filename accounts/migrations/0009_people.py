import django.core.validators
import django.db.models.functions.text
import django.utils.timezone
from django.db import migrations, models

ROLES = [("owner", "Owner"), ("member", "Member"), ("viewer", "Viewer")]


def row_id() -> models.BigAutoField[int, int]:
    return models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    dependencies = [("accounts", "0008_blocked_hosts")]
    # allauth waits only for this app's first migration, which has no user yet.
    run_before = [("account", "0001_initial"), ("mfa", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="User",
            fields=[
                ("id", row_id()),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=150,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "[\\x00-\\x1f\\x7f]",
                                "Use no control characters.",
                                inverse_match=True,
                            )
                        ],
                    ),
                ),
                ("email", models.EmailField(blank=True, db_index=True, max_length=254)),
                ("must_confirm_email", models.BooleanField(default=False, editable=False)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
            ],
            options={
                "verbose_name": "person",
                "verbose_name_plural": "people",
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"),
                        name="user_name",
                        violation_error_message="This name is taken.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", row_id()),
                ("role", models.CharField(choices=ROLES, max_length=6)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "account",
                    models.ForeignKey(
                        "accounts.account",
                        models.CASCADE,
                        db_index=False,
                        related_name="memberships",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey("accounts.user", models.CASCADE, related_name="memberships"),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("account", "user"), name="one_membership")
                ]
            },
        ),
        migrations.CreateModel(
            name="NewInvitation",
            fields=[
                ("id", row_id()),
                ("role", models.CharField(choices=ROLES, max_length=6)),
                ("email", models.EmailField(blank=True, max_length=254)),
                ("password_digest", models.CharField(blank=True, max_length=64)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("encrypted_token", models.TextField(blank=True)),
                ("mailed", models.BooleanField(default=False)),
                ("expires_at", models.DateTimeField()),
                (
                    "account",
                    models.ForeignKey(
                        "accounts.account", models.CASCADE, related_name="invitations"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey("accounts.user", models.CASCADE, null=True, related_name="+"),
                ),
                (
                    "made_by",
                    models.ForeignKey("accounts.user", models.CASCADE, null=True, related_name="+"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CacheEntry",
            fields=[
                ("cache_key", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("value", models.TextField()),
                ("expires", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField(
            "activity",
            "user",
            models.ForeignKey("accounts.user", models.SET_NULL, null=True, related_name="+"),
        ),
    ]
