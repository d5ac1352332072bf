import re
from contextlib import suppress
from functools import partial

import pytest
from django.core import mail
from django.test import Client

from accounts.access import invitations
from accounts.lifecycle import create_account
from accounts.models import Account, Membership, User
from accounts.people import members
from core.errors import Refusal
from submissions.models import Batch
from tests.support.accounts import AccountFactory, joined
from tests.support.concurrency import race
from tests.support.pages import press, signed_in, text_of

CHOSEN = dict.fromkeys(["password1", "password2"], "battery staple")
GIVEN = "chosen by the agency"


@pytest.fixture
def acme(audited):
    return AccountFactory(name="Acme", sandbox=True, email="first@example.com")


@pytest.fixture
def owner(acme):
    return signed_in(acme)


def link_on(page):
    return re.search(r"/invitation/[\w-]+", page.text)[0]


def invite(client, role="member", email=""):
    return client.post("/team", {"role": role, "email": email}, follow=True)


def path_of(client, account, deed):
    return f"/team/{client.user.memberships.get(account=account).pk}/{deed}"


def test_a_colleague_joins_by_a_mailed_link_and_the_log_names_them(acme, owner, settings):
    settings.MAIL_ENABLED = True
    page, bob = invite(owner, email="Bob@example.com"), Client()
    (message,) = mail.outbox
    assert (message.to, link_on(page) in message.body) == (["bob@example.com"], True)

    assert "This name is taken" in text_of(bob.post(link_on(page), {"username": "ACME", **CHOSEN}))
    bob.post(link_on(page), {"username": "Bob", **CHOSEN})
    press(bob, bob.post("/submit", {"urls": "https://a.test/"}), "Submit 1 URL")

    assert Batch.objects.get().account == acme
    assert Client().get(link_on(page)).status_code == 404
    log = text_of(owner.get("/team/log"))
    assert re.search("Submitted.* Bob .*Joined as a member Bob .*as a member Acme", log)
    assert members.addresses(acme) == ["first@example.com"]


def test_reloading_a_page_with_a_secret_changes_nothing(acme, settings):
    settings.MAIL_ENABLED = True
    agency = signed_in(reseller := AccountFactory(role="reseller"))
    customer = AccountFactory(reseller=reseller, email="oak@example.com")

    page = agency.post(f"/customers/{customer.pk}/invite", follow=True)
    assert link_on(agency.get(page.request["PATH_INFO"])) == link_on(page)
    assert (Client().get(link_on(page)).status_code, len(mail.outbox)) == (200, 1)

    assert agency.get("/api-access/key").url == "/api-access"
    assert agency.get(f"/customers/{customer.pk}/invite").url == f"/customers/{customer.pk}"
    assert Client().get(link_on(page)).status_code == 200


def test_a_person_has_a_role_in_each_account_and_switches_between_them(acme, owner):
    bob = signed_in(own := AccountFactory(name="Bob"))
    link = link_on(invite(owner, "viewer"))
    assert "already" in text_of(owner.post(link, follow=True))

    assert "You are a viewer" in text_of(press(bob, bob.get(link), "Join as Bob"))
    assert bob.post("/submit", {"urls": "https://a.test/"}).status_code == 403

    press(bob, bob.get("/accounts"), "Open")
    assert bob.get("/webhooks").context["request"].account == own
    assert members.founded_by(bob.user) == own


def test_removing_or_demoting_someone_holds_from_the_next_request(acme, owner):
    bob = signed_in(acme, "member")
    preview = bob.post("/submit", {"urls": "https://a.test/"})

    owner.post(path_of(bob, acme, "role"), {"role": "viewer"})
    assert press(bob, preview, "Submit 1 URL").status_code == 403

    owner.post(path_of(bob, acme, "remove"))
    assert "You belong to no account" in text_of(bob.get("/batches", follow=True))
    assert "Acme" not in bob.get("/docs", follow=True).text
    assert "Welcome" in text_of(bob.post(link_on(invite(owner)), follow=True))
    assert not Batch.objects.exists()


def test_a_form_from_an_account_that_one_has_lost_does_not_spend_from_another(acme, owner):
    bob = signed_in(AccountFactory(sandbox=True))
    bob.post(link_on(invite(owner)))
    preview = bob.post("/submit", {"urls": "https://a.test/"})

    owner.post(path_of(bob, acme, "remove"))

    assert "no longer open to you" in text_of(press(bob, preview, "Submit 1 URL"))
    assert not Batch.objects.exists()


def test_an_owner_who_is_removed_keeps_no_link_and_gets_no_notices(audited):
    agency = AccountFactory(role="reseller", email="first@example.com")
    first, heir, customer = (
        signed_in(agency),
        signed_in(agency, "owner"),
        AccountFactory(reseller=agency),
    )
    pages = [invite(first, "owner"), first.post(f"/customers/{customer.pk}/invite", follow=True)]
    theirs = invite(heir)
    assert "/invitation/" not in first.get(theirs.request["PATH_INFO"]).text

    heir.post(path_of(first, agency, "remove"))

    answers = [Client().get(link_on(page)).status_code for page in (*pages, theirs)]
    assert answers == [404, 404, 200]
    assert members.addresses(Account.objects.get(pk=agency.pk)) == []


def test_an_account_keeps_an_owner(acme, owner):
    for path in (path_of(owner, acme, "role"), f"/accounts/{acme.pk}/leave"):
        assert "the only owner" in text_of(owner.post(path, {"role": "viewer"}, follow=True))
    joined(acme, "owner")

    def leave(membership):
        with suppress(Refusal):
            members.remove(membership, acme)

    race(*(partial(leave, one) for one in Membership.objects.all()))

    assert members.owners(acme).count() == 1


def test_one_link_lets_one_person_in(acme):
    token = invitations.invite_to_join(acme, "member", "", acme)

    def join(name):
        with suppress(Refusal):
            invitations.join_as_new(token, name, "battery staple")

    race(*(partial(join, name) for name in "abc"))

    assert (acme.memberships.count(), User.objects.count()) == (2, 2)


def test_a_password_link_never_opens_somebody_elses_account(acme, owner):
    agency = signed_in(reseller := AccountFactory(role="reseller"))
    oak = signed_in(customer := AccountFactory(reseller=reseller, password=GIVEN))
    earlier = link_on(agency.post(f"/customers/{customer.pk}/invite", follow=True))

    oak.post(link_on(invite(owner)), {"oldpassword": GIVEN, **CHOSEN})

    assert Client().get(earlier).status_code == 404
    for client, path in (
        (agency, f"/customers/{customer.pk}/invite"),
        (owner, path_of(oak, acme, "password-link")),
    ):
        assert "also belongs to another account" in text_of(client.post(path, follow=True))


def test_the_password_that_an_agency_gave_opens_no_outside_account(acme, owner):
    customer = AccountFactory(reseller=AccountFactory(role="reseller"), password=GIVEN)
    oak, agency, link = signed_in(customer), signed_in(customer), link_on(invite(owner))
    for typed, said in (
        ({}, "joining takes a new one"),
        ({"oldpassword": "a guess", **CHOSEN}, "not your password"),
        (dict.fromkeys(["oldpassword", *CHOSEN], GIVEN), "your current password"),
    ):
        assert said in text_of(oak.post(link, typed))
    assert acme.memberships.count() == 1

    page = oak.post(link, {"oldpassword": GIVEN, **CHOSEN}, follow=True)

    assert page.context["request"].account == acme
    assert agency.get("/batches").url.startswith("/sign-in")
    assert User.objects.get(pk=oak.user.pk).check_password("battery staple")


@pytest.mark.parametrize(
    ("confirmed", "invited", "resets"),
    [(False, "", 0), (True, "", 1), (False, "given@example.com", 1)],
)
def test_an_address_that_another_typed_opens_no_further_account(
    acme, owner, settings, confirmed, invited, resets
):
    settings.MAIL_ENABLED = True
    bob = signed_in(AccountFactory(name="Bob", email="given@example.com"))
    bob.user.emailaddress_set.create(email="given@example.com", verified=confirmed, primary=True)
    page = bob.get(link_on(invite(owner, email=invited)))
    assert ("joining removes it" in text_of(page)) == (not resets)

    press(bob, page, "Join as Bob")
    mail.outbox.clear()
    Client().post("/password-reset", {"email": "given@example.com"})

    assert (acme.memberships.count(), len(mail.outbox)) == (2, resets)


def test_a_role_carries_over_into_a_customers_account(audited):
    agency = AccountFactory(role="reseller")
    customer = AccountFactory(reseller=agency)
    for role, answers in (("viewer", [200, 403, 403]), ("member", [200, 200, 403])):
        client = signed_in(agency, role)
        client.post(f"/customers/{customer.pk}/switch")
        assert [client.get(p).status_code for p in ("/batches", "/submit", "/webhooks")] == answers
        assert customer.activity.latest("pk").who == f"{role} of {agency}"


def test_only_an_owner_of_an_admins_account_is_an_admin(acme):
    admin = AccountFactory(role="admin")
    for role, answers in (("member", (302, 404)), ("owner", (200, 302))):
        client = signed_in(admin, role)
        switched = client.post(f"/customers/{acme.pk}/switch")
        assert (client.get("/admin/").status_code, switched.status_code) == answers


def test_an_account_can_be_named_as_a_person_is(acme):
    joined(acme, "member", "Bob")

    assert members.first_owner(create_account("bob")).name == "bob2"
    with pytest.raises(Refusal, match="taken"):
        create_account("BOB2", password="battery staple")


def test_a_team_has_a_limit(acme, owner, monkeypatch):
    monkeypatch.setattr(invitations, "MAX_PEOPLE", 2)
    invite(owner, email="bob@example.com")

    assert link_on(invite(owner, email="bob@example.com"))
    assert "at most 2 people" in text_of(invite(owner))
