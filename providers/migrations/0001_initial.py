import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Quota",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("used", models.IntegerField()),
                (
                    "reported",
                    models.IntegerField(
                        help_text="Today's limit, where the provider says.", null=True
                    ),
                ),
                ("resets_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Rate",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                (
                    "calls",
                    models.TextField(
                        help_text="JSON: [second, count] for the last minute, oldest first."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IndexedHost",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("indexed", models.IntegerField(default=0)),
                ("not_indexed", models.IntegerField(default=0)),
                ("unknown", models.IntegerField(default=0)),
                ("host", models.TextField()),
                ("next_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "paused_until",
                    models.DateTimeField(
                        help_text="A lease's end, a wait, or its last turn.", null=True
                    ),
                ),
                ("leased", models.BooleanField(db_default=False)),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IndexDay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("indexed", models.IntegerField(default=0)),
                ("not_indexed", models.IntegerField(default=0)),
                ("unknown", models.IntegerField(default=0)),
                ("day", models.DateField()),
                (
                    "host",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="days",
                        to="providers.indexedhost",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IndexRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("url", models.TextField(verbose_name="URL")),
                ("digest", models.BigIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("indexed", "Indexed"),
                            ("not_indexed", "Not indexed"),
                            ("unknown", "Unknown"),
                        ],
                        max_length=11,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("checked_at", models.DateTimeField(null=True)),
                (
                    "checks",
                    models.IntegerField(help_text="Inspections since it was last submitted."),
                ),
                ("due_at", models.DateTimeField(help_text="Its next inspection.", null=True)),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "host",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="providers.indexedhost",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("encrypted_config", models.TextField(editable=False)),
                (
                    "daily_quota",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="URLs a day, if the provider has granted another figure.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="daily quota",
                    ),
                ),
                ("quota_holder", models.TextField(blank=True, editable=False)),
                ("sites_known", models.BooleanField(default=False, editable=False)),
                ("check_message", models.TextField(blank=True, editable=False)),
                ("checked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "next_check_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, editable=False
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("kind", models.CharField(max_length=50)),
                ("name", models.CharField(max_length=100)),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                ("position", models.IntegerField(default=0, help_text="Lower goes first.")),
                (
                    "for_customers",
                    models.BooleanField(
                        default=False,
                        editable=False,
                        help_text="It has no credential: customers bring their own.",
                    ),
                ),
                (
                    "also_notify",
                    models.BooleanField(
                        default=False,
                        help_text="Tell it about URLs that another provider took, free and best effort. It decides a URL's status only where no other provider can serve.",
                    ),
                ),
                (
                    "waits_for_quota",
                    models.BooleanField(
                        default=False,
                        help_text="When its daily quota is spent, URLs wait for the reset and do not move on.",
                        verbose_name="wait for its quota",
                    ),
                ),
                (
                    "hosts",
                    models.TextField(
                        blank=True,
                        help_text="Serve only these and their subdomains, one a line. Empty: all.",
                    ),
                ),
                (
                    "marked_pages",
                    models.TextField(
                        blank=True,
                        help_text="Addresses under which you mark every page as such, one a line.",
                        verbose_name="job and livestream pages",
                    ),
                ),
                (
                    "max_in_flight",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Overrides the adapter's own limit.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="calls at once",
                    ),
                ),
                (
                    "calls_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Overrides the adapter's own limit.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="calls a minute",
                    ),
                ),
                ("balance", models.FloatField(editable=False, help_text="In URLs.", null=True)),
                (
                    "low_balance",
                    models.PositiveIntegerField(
                        default=100,
                        help_text="Alert the admins when its balance pays for fewer URLs.",
                    ),
                ),
                (
                    "accounts",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Serve only these, and the customers of those that are resellers. Empty: all.",
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
            ],
            options={
                "ordering": ["position", "id"],
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("action", models.CharField(max_length=6)),
                ("base", models.TextField()),
                ("urls", models.JSONField()),
                ("failures", models.IntegerField(default=0)),
                ("leased", models.BooleanField(default=False)),
                ("due_at", models.DateTimeField(db_index=True)),
                ("created_at", models.DateTimeField()),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="providers.provider",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FollowUp",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("action", models.CharField(max_length=6)),
                ("name", models.CharField(max_length=32)),
                ("state", models.JSONField()),
                ("taken", models.JSONField(help_text="To tell the other engines about.")),
                ("done", models.JSONField(help_text="To learn the index status of.")),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="providers.provider",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Credential",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("encrypted_config", models.TextField(editable=False)),
                (
                    "daily_quota",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="URLs a day, if the provider has granted another figure.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="daily quota",
                    ),
                ),
                ("quota_holder", models.TextField(blank=True, editable=False)),
                ("sites_known", models.BooleanField(default=False, editable=False)),
                ("check_message", models.TextField(blank=True, editable=False)),
                ("checked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "next_check_at",
                    models.DateTimeField(
                        db_index=True, default=django.utils.timezone.now, editable=False
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="credentials",
                        to="accounts.account",
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="credentials",
                        to="providers.provider",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Coverage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("owner", models.BigIntegerField(help_text="The credential's account, or 0.")),
                ("site", models.TextField(help_text="The provider's own name for it.")),
                ("host", models.TextField()),
                (
                    "prefix",
                    models.TextField(
                        blank=True, help_text="Empty for a domain with its subdomains."
                    ),
                ),
                ("can_submit", models.BooleanField()),
                (
                    "credential",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="coverage",
                        to="providers.credential",
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="coverage",
                        to="providers.provider",
                    ),
                ),
            ],
            options={
                "ordering": ["host", "prefix"],
            },
        ),
        migrations.CreateModel(
            name="AwaitedReport",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=32)),
                ("state", models.JSONField()),
                ("urls", models.JSONField()),
                ("due_at", models.DateTimeField(db_index=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "account",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.account",
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="providers.provider",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("credential", models.BigIntegerField()),
                (
                    "owner",
                    models.BigIntegerField(help_text="The account, where only one is affected."),
                ),
                ("host", models.TextField(blank=True)),
                (
                    "place",
                    models.TextField(
                        blank=True, help_text="The site, key file or origin on that host."
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("faults", "Failing"),
                            ("quota", "Daily quota spent"),
                            ("balance", "Out of balance"),
                            ("broken", "Credential refused"),
                            ("refused", "Site refused"),
                        ],
                        max_length=10,
                    ),
                ),
                ("strikes", models.IntegerField()),
                ("failed_at", models.DateTimeField(db_index=True)),
                ("until", models.DateTimeField()),
                ("probing_until", models.DateTimeField(null=True)),
                ("reason", models.TextField(help_text="For the customer.")),
                ("detail", models.TextField(help_text="For the operator.")),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rests",
                        to="providers.provider",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("host", models.TextField()),
                ("origin", models.TextField()),
                (
                    "marked_paths",
                    models.TextField(blank=True, help_text="Job and livestream pages, one a line."),
                ),
                (
                    "indexnow_key",
                    models.CharField(blank=True, max_length=128, verbose_name="IndexNow key"),
                ),
                ("key_location", models.TextField(blank=True)),
                ("key_file_state", models.CharField(blank=True, max_length=20)),
                ("key_file_message", models.TextField(blank=True)),
                (
                    "verified",
                    models.BooleanField(
                        default=False, help_text="It publishes the account's own key."
                    ),
                ),
                ("checked_at", models.DateTimeField(null=True)),
                (
                    "next_check_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "account",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sites",
                        to="accounts.account",
                    ),
                ),
            ],
            options={
                "ordering": ["host"],
            },
        ),
        migrations.AddConstraint(
            model_name="indexedhost",
            constraint=models.UniqueConstraint(fields=("account", "host"), name="one_indexed_host"),
        ),
        migrations.AddConstraint(
            model_name="indexday",
            constraint=models.UniqueConstraint(fields=("host", "day"), name="one_index_day"),
        ),
        migrations.AddIndex(
            model_name="indexrecord",
            index=models.Index(fields=["host", "status", "id"], name="records_by_status"),
        ),
        migrations.AddIndex(
            model_name="indexrecord",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["host", "due_at", "id"],
                name="records_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="indexrecord",
            constraint=models.UniqueConstraint(fields=("digest", "account"), name="one_record"),
        ),
        migrations.AddConstraint(
            model_name="provider",
            constraint=models.UniqueConstraint(
                condition=models.Q(("kind", "sandbox")), fields=("kind",), name="one_sandbox"
            ),
        ),
        migrations.AddConstraint(
            model_name="provider",
            constraint=models.UniqueConstraint(
                condition=models.Q(("for_customers", True)),
                fields=("kind",),
                name="one_for_customers",
            ),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(
                condition=models.Q(("leased", True)),
                fields=["provider", "due_at"],
                name="notifying",
            ),
        ),
        migrations.AddIndex(
            model_name="coverage",
            index=models.Index(fields=["host", "owner"], name="coverage_by_host"),
        ),
        migrations.AddConstraint(
            model_name="rest",
            constraint=models.UniqueConstraint(
                fields=("owner", "host", "provider", "credential", "place"), name="one_rest"
            ),
        ),
        migrations.AddConstraint(
            model_name="site",
            constraint=models.UniqueConstraint(fields=("account", "host"), name="one_site"),
        ),
    ]
