import pytest
from django.db import connection

from accounts.models import Account
from core.db.text_indexes import containing
from submissions.models import Batch
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in


@pytest.mark.production_stores
@pytest.mark.parametrize(("model", "column"), [(Batch, "name"), (Account, "email")])
def test_an_index_can_serve_the_search(store, model, column):
    with connection.cursor() as cursor:
        cursor.execute("SET enable_indexscan = off")
        plan = model.objects.filter(containing(column, "spring")).values("pk", column).explain()
        cursor.execute("RESET enable_indexscan")

    assert f"{model._meta.db_table}_{column}_text" in plan


def test_the_admin_finds_accounts_by_name_address_reseller_and_id(audited):
    admin = signed_in(AccountFactory(name="root", role="admin"))
    agency = AccountFactory(name="North Agency", role="reseller")
    bakery = AccountFactory(name="Bakery", reseller=agency, email="anna@bread.example")

    def found(text):
        page = admin.get("/admin/accounts/account/", {"q": text})
        return sorted(account.name for account in page.context["cl"].result_list)

    assert found("north") == ["Bakery", "North Agency"]
    assert found("BREAD") == found("north bak") == found(bakery.pk) == ["Bakery"]
    assert found("%") == []
