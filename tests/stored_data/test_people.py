"""Accounts of 0.1.0, in a database that is upgraded in place."""

import json

from tests.support.service import crawlme

UPGRADE = """
import json
from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.auth.hashers import make_password
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.test import Client
from accounts.lifecycle import create_account
from accounts.models import Account, User
from core.db import schema

settings.PASSWORD_HASHERS = ["tests.support.hashers.QuickHasher"]
released = [("accounts", "0001_initial"), ("admin", "0003_logentry_add_action_flag_choices")]
old = MigrationExecutor(connection).migrate([*released, ("sessions", "0001_initial")]).apps
ADDRESSES = {"Blank": "", "Oak & Ash": "Same@example.com", "Twin": "same@example.com"}
for number, (name, email) in enumerate(ADDRESSES.items()):
    last = old.get_model("accounts", "Account").objects.create(
        id=7 * number + 3, name=name, email=email, password=make_password(f"secret of {name}")
    )
old.get_model("admin", "LogEntry").objects.create(user=last, action_flag=1)
session = SessionStore()
session.update({
    "_auth_user_id": str(last.pk),
    "_auth_user_backend": "django.contrib.auth.backends.ModelBackend",
    "_auth_user_hash": User(password=last.password).get_session_auth_hash(),
})
session.create()

schema.migrate()

def welcomed(client):
    return client.get("/overview").text.partition("Welcome, ")[2].partition("<")[0].strip()

def signed_in(name):
    client = Client(SERVER_NAME="localhost")
    client.post("/sign-in", {"username": name, "password": f"secret of {name}"})
    return client

still = Client(SERVER_NAME="localhost")
still.cookies["sessionid"] = session.session_key
newest = create_account("New").memberships.get().user
LogEntry.objects.create(user=newest, action_flag=1)
print(json.dumps({
    "welcomed": [welcomed(signed_in(name)) for name in ADDRESSES] + [welcomed(still)],
    "people": [
        list(one.memberships.values_list("user__name", "role"))
        for one in Account.objects.order_by("name")
    ],
    "log": [line.user.name for line in LogEntry.objects.order_by("pk")],
    "new id": newest.pk,
}))
"""


def test_every_account_gets_one_owner_whose_password_and_session_still_work(new_stores):
    found = json.loads(crawlme("shell", "-v0", "-c", UPGRADE, stores=new_stores).stdout)

    assert found == {
        "welcomed": ["Blank", "Oak &amp; Ash", "Twin", "Twin"],
        "people": [[[name, "owner"]] for name in ("Blank", "New", "Oak & Ash", "Twin")],
        "log": ["Twin", "New"],
        "new id": 18,
    }
