from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("providers", "0005_confine_shared_keys"),
        ("submissions", "0001_initial"),
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="lane",
            name="one_lane",
        ),
        migrations.RemoveIndex(
            model_name="lane",
            name="lanes_in_turn",
        ),
        migrations.RemoveField(
            model_name="lane",
            name="busy_provider",
        ),
        migrations.AddField(
            model_name="batch",
            name="daily_rate",
            field=models.FloatField(
                db_default=0,
                help_text="URLs a day while it drips; under 1 when shares are days apart.",
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="engines",
            field=models.SmallIntegerField(db_default=0, help_text="Those that the order named."),
        ),
        migrations.AddField(
            model_name="delivery",
            name="answers",
            field=models.TextField(db_default="[]", help_text="See `submissions.history`."),
        ),
        migrations.AddField(
            model_name="delivery",
            name="first_id",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="delivery",
            name="follows",
            field=models.BooleanField(
                db_default=False, help_text="It shares another's call in flight."
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="last_id",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="delivery",
            name="row_ids",
            field=models.TextField(db_default="[]", help_text="See `submissions.history`."),
        ),
        migrations.AddField(
            model_name="delivery",
            name="waited",
            field=models.TextField(db_default="", help_text="What held its URLs up before it."),
        ),
        migrations.AddField(
            model_name="lane",
            name="detail",
            field=models.TextField(db_default="", help_text="The same for the operator."),
        ),
        migrations.AddField(
            model_name="lane",
            name="line",
            field=models.BigIntegerField(
                help_text="Null while it sleeps. Once due: 0, or the provider that it is for.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="lane",
            name="owed",
            field=models.IntegerField(
                db_default=0, help_text="Engines to tell; 0 before any promise."
            ),
        ),
        migrations.AddField(
            model_name="lane",
            name="reason",
            field=models.TextField(
                db_default="", help_text="Why it had nowhere to go, for customers."
            ),
        ),
        migrations.AddField(
            model_name="parcel",
            name="promised",
            field=models.IntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="parcel",
            name="reason",
            field=models.TextField(db_default="", help_text="The last answer, if that was no yes."),
        ),
        migrations.AddField(
            model_name="parcel",
            name="told",
            field=models.SmallIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="submission",
            name="promised",
            field=models.IntegerField(db_default=0, help_text="See `providers.engines`."),
        ),
        migrations.AddField(
            model_name="submission",
            name="told",
            field=models.SmallIntegerField(db_default=0),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                fields=["account", "created_at", "first_id", "last_id"], name="deliveries_by_row"
            ),
        ),
        migrations.AddIndex(
            model_name="lane",
            index=models.Index(
                condition=models.Q(("line__isnull", False)),
                fields=["line", "account", "next_at"],
                name="lanes_in_line",
            ),
        ),
        migrations.AddIndex(
            model_name="lane",
            index=models.Index(
                condition=models.Q(("line", None)), fields=["next_at"], name="lanes_asleep"
            ),
        ),
        migrations.AddIndex(
            model_name="lane",
            index=models.Index(
                condition=models.Q(("reason__gt", "")), fields=["account"], name="lanes_held_up"
            ),
        ),
        migrations.AddConstraint(
            model_name="lane",
            constraint=models.UniqueConstraint(
                fields=("base", "account", "action", "owed"), name="one_lane"
            ),
        ),
    ]
