"""Every account gets one owner with its id, so that sessions and the admin's log still hold."""

from typing import Any

from django.core.management.color import no_style
from django.db import migrations

COPIES = [
    "INSERT INTO accounts_user (id, name, password, last_login, email, must_confirm_email, created_at)"
    " SELECT id, name, password, last_login, lower(email), false, created_at FROM accounts_account",
    "INSERT INTO accounts_membership (account_id, user_id, role, created_at)"
    " SELECT id, id, 'owner', created_at FROM accounts_account ORDER BY id",
    "INSERT INTO accounts_newinvitation"
    " (account_id, user_id, role, email, password_digest, digest, encrypted_token, mailed, expires_at)"
    " SELECT account_id, account_id, 'owner', '', password_digest, digest, '', false, expires_at"
    " FROM accounts_invitation",
]


def continue_ids(apps: Any, editor: Any) -> None:
    user = apps.get_model("accounts", "User")
    for statement in editor.connection.ops.sequence_reset_sql(no_style(), [user]):
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0009_people")]

    operations = [migrations.RunSQL([*COPIES]), migrations.RunPython(continue_ids)]
