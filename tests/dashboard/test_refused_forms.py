"""A form that is refused comes back as it was filled in, and a preview foretells the refusal."""

import pytest
from lxml import html

from imports.models import Import
from tests.crawls.site import Site, tree
from tests.dashboard.test_crawls import crawl
from tests.dashboard.walk import PUBLIC, declared_routes
from tests.imports.support import numbered, previewed
from tests.support.accounts import AccountFactory, Api
from tests.support.pages import press, signed_in, text_of

pytestmark = pytest.mark.once

TYPED = {"text": "typed", "textarea": "typed", "email": "a@b.test", "url": "https://typed.test/"}
TYPED |= {"number": "7", "date": "2031-03-01"}
POOL_IS_SHORT = "Your reseller's credits do not cover this."


def fill_in(form):
    """What a person would type and tick, by the name of each field."""
    typed = {}
    for field in form.xpath(".//input[not(@disabled or @readonly)] | .//textarea[@name]"):
        kind = field.get("type", "text" if field.tag == "input" else field.tag)
        if kind in TYPED and field.name:
            typed[field.name] = TYPED[kind]
        elif kind == "checkbox" and field.name != "columns":
            typed[field.name] = field.get("value", "on")
    return typed


def test_every_form_keeps_its_values_when_one_of_them_is_refused(store):
    reseller = AccountFactory(role="reseller")
    furnished, walked = {}, set()
    for route in declared_routes():
        if route.post is not None or route.audience is PUBLIC:
            continue
        if route.area not in furnished:
            customer = AccountFactory(reseller=reseller)
            furnished[route.area] = customer, route.area.furnish(customer)
        customer, parameters = furnished[route.area]
        client = signed_in(customer if "customer" in route.audience.value else reseller)
        page = client.get(path := route.path(parameters))
        if page.status_code != 200 or "html" not in page["Content-Type"]:
            continue
        for form in html.fromstring(page.text).xpath("//main//form[@method='post']"):
            typed = fill_in(form)
            spoiled = next((name for name in typed if typed[name] in TYPED.values()), None)
            if spoiled:
                values = dict(form.form_values()) | typed | {spoiled: "\0"}
                values |= dict.fromkeys(form.xpath(".//input[@type='password']/@name"), "secret")
                answer = html.fromstring(client.post(form.action or path, values).text or "<p>")
                kept = {pair for one in answer.forms for pair in one.form_values()}
                del typed[spoiled]
                assert answer.xpath("//*[@role='alert']"), route
                assert set(typed.items()) <= {(name, text.strip()) for name, text in kept}, route
                walked.add(route.name)

    assert walked >= {"submit", "batch-edit", "import-upload", "watch-add", "crawl-start"}


@pytest.fixture
def customer(audited):
    """Its allowance is larger than its reseller's pool."""
    return AccountFactory(reseller=AccountFactory(role="reseller", sandbox=True, credits=2))


def test_a_pasted_list_is_refused_in_its_preview_when_the_pool_is_short(customer):
    shown = signed_in(customer).post("/submit", {"urls": numbered(3)})

    assert POOL_IS_SHORT in text_of(shown)
    assert "Ready to submit" not in shown.text
    assert 'name="confirm"' not in shown.text


def test_a_resubmission_is_refused_in_its_preview_when_the_pool_is_short(customer):
    api = Api(customer)
    batch = f"batches/{api.submit(numbered(2).split()).json()['data']['batch_id']}"
    api.post(f"{batch}/cancel")
    api.submit(["https://other.example/"])

    assert POOL_IS_SHORT in text_of(signed_in(customer).get(f"/{batch}/resubmit?cancelled"))


def test_an_import_foretells_its_refusal_and_keeps_its_settings_after_it(customer):
    client, job = signed_in(customer), previewed(customer, numbered(3))
    shown = client.get(f"/imports/{job.pk}")

    refused = press(client, shown, "Submit for 3 credits", spread_days=3, check_pages="on")

    assert [text_of(page).count(POOL_IS_SHORT) for page in (shown, refused)] == [1, 1]
    kept = dict(html.fromstring(refused.text).xpath("//form[h2='Confirm']")[0].form_values())
    assert (kept["spread_days"], kept["check_pages"]) == ("3", "on")
    assert Import.objects.get().hold is None


def test_an_imports_preview_in_the_api_foretells_its_refusal(customer):
    api, path = Api(customer), f"imports/{previewed(customer, numbered(3)).pk}"

    foretold, error = api.data(path)["refusal"], api.post(f"{path}/confirm").json()["error"]

    assert foretold == {"code": "INSUFFICIENT_CREDITS", "message": error["message"]}


def test_a_crawls_submission_is_refused_in_its_preview_when_the_pool_is_short(customer):
    client = signed_in(customer)
    with Site(tree(4)) as site:
        address = crawl(client, site, max_pages=1)

    assert POOL_IS_SHORT in text_of(client.get(f"{address}/submit"))
