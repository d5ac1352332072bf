import itertools

import factory
from django.contrib.auth.hashers import make_password
from django.test import Client

from accounts.access.keys import issue_key
from accounts.lifecycle import create_account
from accounts.models import Account
from accounts.people import users

_key_numbers = itertools.count(1)


class AccountFactory(factory.django.DjangoModelFactory):
    """A live account with API access. `credits` is in whole credits."""

    class Meta:
        model = Account

    name = factory.Sequence(lambda number: f"account-{number}")
    api_access = True
    credits = 1000

    @classmethod
    def _create(cls, model_class, name, credits, **fields):
        return create_account(name, credits=round(credits * 100), **fields)


def joined(account, role, name=None, password=None):
    """A new person in the account."""
    user = users.create(name or users.unused_name(role), "", make_password(password))
    account.memberships.create(user=user, role=role)
    return user


class Api(Client):
    """Calls with an account's key. A relative path is under /api/v2/."""

    def __init__(self, account, key=None):
        self.account = account
        self.key = key or issue_key(account)
        super().__init__(headers={"Authorization": f"Bearer {self.key}"})

    def generic(self, method, path, *args, **kwargs):
        path = path if path.startswith("/") else f"/api/v2/{path}"
        return super().generic(method, path, *args, **kwargs)

    def post(self, path, data=None, content_type="application/json", **kwargs):
        return super().post(path, data, content_type, **kwargs)

    def patch(self, path, data="", content_type="application/json", **kwargs):
        return super().patch(path, data, content_type, **kwargs)

    def named(self, **terms):
        """A client with a new named key."""
        response = self.post("keys", {"name": f"key-{next(_key_numbers)}", **terms})
        assert response.status_code == 201, response.content
        return NamedApi(self, response.json()["data"])

    def submit(self, urls, key=None, **parameters):
        headers = {} if key is None else {"Idempotency-Key": key}
        return self.post("submissions", {"urls": urls, **parameters}, headers=headers)

    def data(self, path, **query):
        response = self.get(path, query)
        assert response.status_code == 200, response.content
        return response.json()["data"]

    @property
    def balance(self):
        return Account.objects.get(pk=self.account.pk).balance / 100


class NamedApi(Api):
    """`key["spent"]` and `key.change(...)` go through the main key."""

    def __init__(self, main, made):
        super().__init__(main.account, made["api_key"])
        self.main, self.id, self.path = main, made["id"], f"keys/{made['id']}"

    def __getitem__(self, name):
        return self.main.data(self.path)[name]

    def change(self, **terms):
        return self.main.patch(self.path, terms)

    def again(self):
        """For another thread."""
        return Api(self.account, self.key)


def error_of(response):
    """The status and code of a refusal, after checking its envelope."""
    body = response.json()
    assert body.keys() == {"success", "error"}
    assert body["success"] is False
    assert {"code", "message"} <= body["error"].keys() <= {"code", "message", "details"}
    return response.status_code, body["error"]["code"]


def details_of(response):
    return response.json()["error"].get("details")
