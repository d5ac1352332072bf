"""A provider that quotes our requests gets no secret into the database, a log or a page."""

import logging

import pytest
from django.apps import apps
from django.test import Client

from accounts.people import members
from providers.connections import checks
from providers.connections.setup import add_provider
from submissions.models import Delivery
from tests.providers.adapters.cases import KEYED, SITE
from tests.support.accounts import AccountFactory
from tests.support.dispatch import drain
from tests.support.stand_in import Answer

pytestmark = pytest.mark.once


def quoting(status):
    return lambda call: Answer(status, {"message": f"{call.handler.path} {call.headers}"})


@pytest.mark.parametrize("kind", KEYED)
def test_a_url_gets_through_after_errors_that_quote_the_credential(case, kind, api, caplog):
    caplog.set_level(logging.DEBUG)
    provider = add_provider(kind, case.provider.config, marked_pages=SITE)
    case.provider.faults.extend([quoting(429), quoting(404)])
    api.submit([f"{SITE}jobs/1"])
    drain()
    rows = api.data("submissions", include="details")["submissions"]
    assert ([row["status"] for row in rows], case.provider.taken) == (
        ["SUCCESS"],
        [f"{SITE}jobs/1"],
    )

    case.provider.answer = quoting(401)
    checks.test(provider)
    admin = Client()
    admin.force_login(members.first_owner(AccountFactory(role="admin")))
    page = admin.get(f"/admin/providers/provider/{provider.pk}/change/")
    assert page.status_code == 200
    assert "[secret]" in Delivery.objects.earliest("pk").summary
    stored = [list(model.objects.values_list()) for model in apps.get_models()]
    for secret in case.provider.secrets:
        assert secret not in f"{stored} {rows} {caplog.text} {page.text}"
