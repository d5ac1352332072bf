"""Every way of ordering can name engines, and refuses those that it could never reach."""

import pytest
from django.core.management import CommandError, call_command

from accounts.models import Charge
from crawls.models import Crawl
from imports import feeding
from providers import engines
from providers.connections import checks
from providers.connections.setup import add_provider
from submissions.models import Batch, Submission
from submissions.queue.dispatch.worker import deliver_due
from tests.crawls.site import Site, tree
from tests.dashboard.test_crawls import crawl
from tests.imports.support import numbered, previewed
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.pages import press, signed_in, text_of
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.indexnow import CustomerSite, IndexNowEngine
from tests.support.sitemaps.documents import urlset
from tests.support.sitemaps.site import html_page
from tests.support.stand_in import Answer, StandIn
from watches import rounds
from watches.models import Watch

pytestmark = pytest.mark.once
NO_GOOGLE = "not set up to tell Google"


@pytest.fixture
def account(audited):
    return AccountFactory()


@pytest.fixture
def indexnow(account):
    with IndexNowEngine() as stand_in:
        add_provider(stand_in.kind, stand_in.config, name="Wholesale")
        yield stand_in


@pytest.fixture
def user(account, indexnow):
    return signed_in(account)


def promised():
    return {engines.in_words(row.promised) for row in Submission.objects.all()}


def test_a_pasted_list_names_engines_and_its_page_says_who_was_told(account, user):
    with CustomerSite(account.indexnow_key) as site:
        form = {"urls": "\n".join(site.urls(2)), "per_day": 1}
        offered = user.get("/submit").text
        refused = user.post("/submit", form | {"engines": "google"})
        batch = press(user, user.post("/submit", form | {"engines": "bing"}), "Submit 2 URLs")
        deliver_due()

    assert ('value="bing"' in offered, 'value="google"' in offered) == (True, False)
    assert (NO_GOOGLE in text_of(refused), 'name="confirm"' in refused.text) == (True, False)
    for path in (batch.request["PATH_INFO"], "/submissions"):
        shown = text_of(user.get(path))
        assert "Promised: Bing · Told: Bing, Yandex" in shown
        assert "It is scheduled for later." in shown
        assert "Promised: Bing · Told: none" in shown
        assert "Wholesale" not in shown


def test_a_url_whose_site_is_down_says_why_it_waits(account, user):
    with StandIn(lambda call: Answer(503)) as site:
        batch_id = Api(account).submit([f"{site.origin()}/a"]).json()["data"]["batch_id"]
        deliver_due()

    assert "HTTP 503" in text_of(user.get(f"/batches/{batch_id}"))


def test_a_resubmission_keeps_the_engines(account, user):
    with CustomerSite() as site:
        made = Api(account).submit(site.urls(1), engines=["yandex"]).json()["data"]
        drain()

    press(user, user.get(f"/batches/{made['batch_id']}/resubmit"), "Resubmit 1 URL")

    assert (Batch.objects.count(), promised()) == (2, {"Yandex"})


def test_an_import_names_engines(account, user, tmp_path):
    api, job = Api(account), previewed(account, numbered(2))
    page, confirm = user.get(f"/imports/{job.pk}"), f"imports/{job.pk}/confirm"
    (file := tmp_path / "list.txt").write_text(numbered(2))

    assert NO_GOOGLE in text_of(press(user, page, "Submit for 2 credits", engines="google"))
    assert NO_GOOGLE in api.post(confirm, {"engines": ["google"]}).json()["error"]["message"]
    with pytest.raises(CommandError, match=NO_GOOGLE):
        call_command("submit", str(file), account=account.name, engine=["google"], dry_run=True)
    assert not Charge.objects.exists()

    press(user, page, "Submit for 2 credits", engines="bing")
    feeding.ADVANCING.run_due()
    assert (promised(), api.data(f"imports/{job.pk}")["engines"]) == ({"Bing"}, ["bing"])
    assert api.post(confirm, {"engines": ["yandex"]}).status_code == 409


def test_an_import_is_refused_if_one_of_its_sites_cannot_reach_the_engine(account):
    with BingWebmaster("https://shop.example.com/") as bing:
        checks.test(add_provider(bing.kind, bing.config))
    job = previewed(account, "https://shop.example.com/a\nhttps://other.example/b")

    refused = Api(account).post(f"imports/{job.pk}/confirm", {"engines": ["bing"]})

    assert refused.json()["error"]["details"]["unreachable"] == ["https://other.example/b"]
    assert not Charge.objects.exists()


def test_a_watch_names_engines(account, user):
    api = Api(account)
    with Site() as site:
        site.pages = {"/s.xml": Answer(200, urlset(site.at("/a"))), "/a": html_page("a hat")}
        watch = {"url": site.at("/s.xml"), "submit_existing": True}
        page = user.get("/watches/new")
        assert NO_GOOGLE in text_of(press(user, page, "Start watching", engines="google", **watch))
        assert api.post("watches", watch | {"engines": ["google"]}).status_code == 422
        press(user, page, "Start watching", engines="bing", **watch)
        rounds.WATCHING.run_due()

    path = f"watches/{Watch.objects.get().pk}"
    assert api.patch(path, {"engines": ["google"]}, "application/json").status_code == 422
    assert (promised(), api.data(path)["engines"]) == ({"Bing"}, ["bing"])
    press(user, user.get(f"/{path}/edit"), "Save")
    assert api.data(path)["engines"] == ["bing"]
    assert api.patch(path, {"engines": []}, "application/json").json()["data"]["engines"] == []


def test_a_crawls_submission_names_engines(account, user):
    with Site(tree(2)) as site:
        page = user.get(f"{crawl(user, site)}/submit")
    path = f"/v1/crawls/{Crawl.objects.get().public_id}/submit"

    dry = Api(account).post(path, {"engines": ["google"], "dry_run": True}).json()
    assert NO_GOOGLE in dry["refusal"]["detail"]
    assert Api(account).post(path, {"engines": ["google"]}).json()["code"] == dry["refusal"]["code"]
    assert NO_GOOGLE in text_of(press(user, page, "Submit for 2 credits", engines="google"))
    assert not Batch.objects.exists()

    press(user, page, "Submit for 2 credits", engines="bing")
    assert promised() == {"Bing"}
