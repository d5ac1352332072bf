import pytest

from accounts import resellers
from accounts.models import Account
from submissions.models import Batch
from tests.support.accounts import AccountFactory, Api, details_of, error_of

URLS = ["https://shop.example.com/a", "https://shop.example.com/b"]
INVALID = (422, "VALIDATION_ERROR")


@pytest.fixture
def agency(audited):
    return Api(AccountFactory(role="reseller", sandbox=True))


@pytest.fixture
def customer(agency):
    return AccountFactory(reseller=agency.account, credits=10)


def submit_for(agency, customer, urls=URLS, key="k", **fields):
    path = f"customers/{customer.pk}/submissions"
    return agency.post(path, {"urls": urls, **fields}, headers={"Idempotency-Key": key})


def test_it_is_booked_to_the_customer_once_and_logged_as_the_resellers_act(agency, customer):
    made, again = submit_for(agency, customer), submit_for(agency, customer)

    receipt = made.json()["data"]
    assert (made.status_code, again.status_code) == (201, 200)
    assert (receipt["batch"]["account_id"], receipt["remaining_balance"]) == (customer.pk, 8)
    assert agency.balance == 998
    [line] = customer.activity.filter(description__startswith="Submitted")
    assert line.description == f"Submitted batch {receipt['batch_id']}"
    assert line.actor == agency.account
    assert Api(customer).submit(URLS, key="k").json() == again.json()
    assert error_of(submit_for(agency, customer, URLS[:1])) == (409, "IDEMPOTENCY_CONFLICT")


def test_one_key_serves_each_customer_apart(agency, customer):
    other = AccountFactory(reseller=agency.account, api_access=False)

    assert [submit_for(agency, c).status_code for c in (customer, other)] == [201, 201]


def test_a_dry_run_shows_the_customers_balance(agency, customer):
    shown = submit_for(agency, customer, dry_run=True).json()["data"]

    assert (shown["credit_cost"], shown["balance"], Batch.objects.count()) == (2, 10, 0)


def test_it_is_refused_for_whoever_may_not_be_charged(agency, customer):
    stranger = Api(AccountFactory(role="reseller", sandbox=True))
    many = [f"https://shop.example.com/{number}" for number in range(11)]

    assert error_of(submit_for(stranger, customer)) == (404, "NOT_FOUND")
    assert error_of(submit_for(Api(customer), customer)) == (403, "FORBIDDEN")
    assert error_of(submit_for(agency, customer, many)) == (402, "INSUFFICIENT_CREDITS")
    assert error_of(submit_for(agency, customer, account_id=agency.account.pk)) == INVALID
    resellers.change_customer(agency.account, customer, suspended=True)
    assert error_of(submit_for(agency, customer)) == (403, "FORBIDDEN")
    assert not Batch.objects.exists()
    assert Account.objects.get(pk=customer.pk).balance == 10_00


@pytest.mark.parametrize("name", ["account_id", "customer_id", "accountId"])
def test_a_customers_id_on_a_submission_points_to_the_endpoint(agency, customer, name):
    in_body = agency.submit(URLS, **{name: customer.pk})
    in_query = agency.post(f"submissions?{name}={customer.pk}", {"urls": URLS})

    for refused in (in_body, in_query):
        assert (error_of(refused), details_of(refused)) == (INVALID, {"field": name})
        assert "POST /customers/{id}/submissions" in refused.json()["error"]["message"]
    assert agency.balance == 1000
    assert agency.submit(URLS, **{name: agency.account.pk}).status_code == 201


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("imports/sitemap", {"url": "https://shop.example.com/sitemap.xml"}),
        ("watches", {"url": "https://shop.example.com/sitemap.xml"}),
        ("sites", {"url": "shop.example.com"}),
        ("credentials", {"kind": "bing", "secret": "key"}),
        ("index-checks", {"urls": URLS}),
        ("index-status", {"urls": URLS}),
    ],
)
def test_nothing_else_takes_a_customers_id_for_the_resellers_own(agency, customer, path, body):
    refused = agency.post(path, body | {"account_id": customer.pk})

    assert (error_of(refused), details_of(refused)) == (INVALID, {"field": "account_id"})


def test_nor_does_an_upload(agency, customer):
    refused = agency.post(f"imports?account_id={customer.pk}", URLS[0], "text/plain")

    assert (error_of(refused), details_of(refused)) == (INVALID, {"field": "account_id"})


def test_googles_word_for_a_removal_points_to_action(agency):
    removal = agency.submit(URLS, type="URL_DELETED")
    contradiction = agency.submit(URLS, type="URL_UPDATED", action="delete")

    assert error_of(removal) == error_of(contradiction) == INVALID
    assert '"action": "delete"' in removal.json()["error"]["message"]
    assert agency.balance == 1000
    assert agency.submit(URLS, type="URL_UPDATED").status_code == 201
    assert agency.submit(URLS, type="URL_DELETED", action="delete").status_code == 201
