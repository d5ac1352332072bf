"""A way in that someone made or planted opens nothing beyond that someone's own reach."""

import re

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.signals import authenticator_added
from django.core import mail
from django.core.exceptions import ValidationError
from django.test import Client

from accounts.access import invitations
from accounts.models import Account, User
from accounts.people import members, users
from tests.dashboard.test_team import CHOSEN, GIVEN, invite, link_on, path_of
from tests.support.accounts import AccountFactory, Api, error_of, joined
from tests.support.pages import signed_in, text_of
from tests.support.second_factors import with_app, with_passkey

PLANTED, BOBS = "planted@agency.example", "bob@agency.example"
AFRESH = {"oldpassword": GIVEN, **CHOSEN}


@pytest.fixture
def agency(audited, settings):
    settings.MAIL_ENABLED = True
    return AccountFactory(role="reseller")


@pytest.fixture
def oak(agency):
    return AccountFactory(name="Oak", reseller=agency, password=GIVEN, actor=agency)


def link_to(account, email=""):
    return f"/invitation/{invitations.invite_to_join(account, 'member', email, account)}"


def links_mailed(action):
    mail.outbox.clear()
    action()
    return re.findall(r"http://[^/]+(/\S+)", " ".join(one.body for one in mail.outbox))


def resets_to(address):
    return links_mailed(lambda: Client().post("/password-reset", {"email": address}))


def add_address(client, address):
    """Return the link that confirms it."""
    typed = {"action_add": "1", "email": address}
    return links_mailed(lambda: client.post("/settings/email", typed))[0]


def must_renew(client, account):
    return "joining takes a new one" in text_of(client.get(link_to(account)))


def is_in(client):
    return client.get("/overview").status_code == 200


@pytest.mark.parametrize("invited", ["", PLANTED])
def test_nothing_that_an_agency_planted_outlasts_joining_an_outside_account(oak, invited):
    planter, person, outside = signed_in(oak), signed_in(oak), AccountFactory()
    planter.post(add_address(planter, PLANTED))
    assert members.verified_addresses(oak) == [PLANTED]
    pending, (reset,) = add_address(planter, "spare@agency.example"), resets_to(PLANTED)
    with_app(planter.user)
    with_passkey(planter.user, "The agency's")
    link = link_to(outside, invited)
    assert "joining removes your authenticator app, passkeys" in text_of(person.get(link))

    person.post(link, AFRESH)

    assert (outside.memberships.count(), is_in(person), is_in(planter)) == (2, True, False)
    assert [Client().get(one, follow=True).status_code for one in (pending, reset)] == [404, 404]
    assert (resets_to(PLANTED), Authenticator.objects.count()) == ([], 0)
    assert not must_renew(person, AccountFactory())


def test_a_passkey_that_was_being_added_meanwhile_is_dropped(oak):
    as_the_request_read_it = members.first_owner(oak)
    signed_in(oak).post(link_to(AccountFactory()), AFRESH)

    late = with_passkey(as_the_request_read_it, "Late")
    authenticator_added.send(Authenticator, user=as_the_request_read_it, authenticator=late)

    assert not Authenticator.objects.exists()


def test_an_address_is_kept_by_typing_it(oak):
    person, link = signed_in(oak), link_to(AccountFactory())
    person.post(add_address(person, "oak@example.com"))
    pending = add_address(person, PLANTED)
    page = person.post(link, {"own_address": "0ak@example.com", **AFRESH})
    assert "not the address that we have" in text_of(page)

    person.post(link, {"own_address": "Oak@example.com", **AFRESH})

    assert members.verified_addresses(oak) == ["oak@example.com"]
    assert Client().get(pending).status_code == 404


def test_an_agencys_reach_is_remembered_after_the_person_has_left(agency, oak):
    person, sibling = signed_in(oak), AccountFactory(reseller=agency)
    joined(oak, "owner")
    person.post(f"/accounts/{oak.pk}/leave")

    assert [must_renew(person, one) for one in (AccountFactory(), sibling)] == [True, False]


def test_joining_an_outside_account_and_leaving_it_clears_nobody(oak):
    person, outside = signed_in(oak), AccountFactory()
    person.post(link_to(outside), AFRESH)
    person.post(f"/accounts/{outside.pk}/leave")

    assert must_renew(person, AccountFactory())


def test_someone_whom_an_agency_invited_starts_afresh_too(agency):
    plain, outside = AccountFactory(), AccountFactory()
    for account in (agency, plain):
        (person := Client()).post(link_to(account), {"username": f"of-{account}", **CHOSEN})
        assert must_renew(person, outside) == (account == agency)


def test_a_password_link_opens_nothing_beyond_its_makers_account(agency, oak):
    for account in (AccountFactory(), oak):
        colleague = signed_in(account, "member")
        assert not must_renew(colleague, agency)
        signed_in(account).post(path_of(colleague, account, "password-link"))
        assert must_renew(colleague, agency)


def test_an_address_that_the_agency_corrected_counts_as_its_way_in(agency):
    moved = AccountFactory(credits=0)
    moved.reseller = agency
    moved.save()
    person = signed_in(moved)

    Api(agency).patch(f"customers/{moved.pk}", {"email": PLANTED})

    assert must_renew(person, AccountFactory())


def test_a_customer_is_not_moved_away_from_the_agency_that_managed_it(agency):
    customer = AccountFactory(reseller=agency, credits=0, actor=agency)
    customer.reseller = None
    with pytest.raises(ValidationError, match="may hold its passwords"):
        customer.save()


@pytest.mark.parametrize("maker", ["member", "named key"])
def test_a_customer_made_without_an_owner_opens_to_nobody_until_one_invites_it(agency, maker):
    new = {"name": "Elm", "email": BOBS, "allowance": 100}
    if maker == "member":
        page = signed_in(agency, "member").post("/customers/new", new, follow=True)
        assert "Have an owner invite it" in text_of(page)
    else:
        key = Api(agency).named(scopes=["customers"])
        assert error_of(key.post("customers", new | {"password": GIVEN})) == (403, "FORBIDDEN")
        assert key.post("customers", new).json()["data"]["email"] == BOBS
    assert resets_to(BOBS) == []

    (link,) = links_mailed(
        lambda: signed_in(agency).post(f"/customers/{agency.customers.get().pk}/invite")
    )
    (customer := Client()).post(link, CHOSEN)

    assert (is_in(customer), len(resets_to(BOBS))) == (True, 1)


def staff(agency, role, address=BOBS):
    client = signed_in(agency, role)
    users.set_unconfirmed_email(client.user, address)
    return client


def remove(client, agency):
    return text_of(signed_in(agency).post(path_of(client, agency, "remove"), follow=True))


@pytest.mark.parametrize("role", ["member", "owner"])
def test_whoever_is_removed_loses_the_customer_made_under_their_address(agency, role):
    bob = staff(agency, role)
    bob.post("/customers/new", {"name": "Elm", "email": BOBS, "allowance": 100})
    elm = agency.customers.get()
    page = signed_in(agency).post(f"/customers/{elm.pk}/invite", follow=True)
    (as_elm := Client()).post(link_on(page), CHOSEN)
    with_passkey(members.first_owner(elm), "Bob's")
    spare = link_on(invite(as_elm, "owner"))

    assert "by name or by address: Elm." in remove(bob, agency)

    assert (is_in(as_elm), Client().get(spare).status_code) == (False, 404)
    assert not members.first_owner(elm).has_usable_password()
    assert not Authenticator.objects.exists()
    assert members.addresses(Account.objects.get(pk=elm.pk)) == []


def test_whoever_is_removed_leaves_the_customers_joined_since(agency, oak):
    bob, elm = staff(agency, "owner"), AccountFactory(name="Elm", reseller=agency)
    for customer in (oak, elm):
        bob.post(link_to(customer))
    elm.memberships.exclude(user=bob.user).delete()
    elm.memberships.update(role="owner")

    assert "can still get into Elm, until" in remove(bob, agency)
    assert users.accounts_of(bob.user) == [elm]


def test_removal_leaves_a_customer_what_is_its_own(agency, oak):
    client = signed_in(oak)
    client.post(link_to(agency))
    viewer, sharers = staff(agency, "viewer", "elm@example.com"), [staff(agency, "member")]
    sharers.append(staff(agency, "member"))
    for address in ("elm@example.com", BOBS):
        AccountFactory(reseller=agency, email=address, password=GIVEN)
    before = list(User.objects.order_by("pk").values_list("email", "password"))

    for leaver in (client, viewer, sharers[0]):
        members.remove(leaver.user.memberships.get(account=agency), agency)

    assert list(User.objects.order_by("pk").values_list("email", "password")) == before
    assert users.accounts_of(client.user) == [oak]
