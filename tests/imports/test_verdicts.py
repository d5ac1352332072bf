"""An import's preview leaves out what cannot be indexed, before anything is charged."""

import pytest

from accounts import ledger
from core.jobs.leases import Lease
from imports import checking
from imports.feeding import ADVANCING
from imports.models import Import
from submissions.models import Submission
from tests.imports.support import previewed, read_files, staged_urls
from tests.support.accounts import error_of
from tests.support.pages import signed_in, text_of
from tests.support.sitemaps.fixtures import account, site  # noqa: F401
from tests.support.stand_in import Answer

SHOP = "https://shop.example.com"
SCREAMING_FROG = f"""\
"Address","Content Type","Status Code","Status","Indexability","Indexability Status"
"{SHOP}/","text/html; charset=UTF-8","200","OK","Indexable",""
"{SHOP}/manual.pdf","application/pdf","200","OK","Indexable",""
"{SHOP}/logo.png","image/png","200","OK","Indexable",""
"{SHOP}/app.js","application/javascript","200","OK","Indexable",""
"{SHOP}/old","text/html","301","Moved Permanently","Non-Indexable","Redirected"
"{SHOP}/gone","text/html","404","Not Found","Non-Indexable","Client Error"
"{SHOP}/copy","text/html","200","OK","Non-Indexable","Canonicalised"
"{SHOP}/tag","text/html","200","OK","Non-Indexable","noindex"
"{SHOP}/cart","","0","Blocked by robots.txt","Non-Indexable","Blocked by robots.txt"
"""


def page(head=""):
    return Answer(200, f"<!doctype html>{head}<p>Hello", {"Content-Type": "text/html"})


def reviewed(api, job, **wishes):
    assert api.post(f"imports/{job.pk}/review", wishes).status_code == 200
    checking.CHECKING.run_due()
    read_files()
    return api.data(f"imports/{job.pk}")


def causes(preview):
    return {group["cause"]: group["count"] for group in preview["reasons"]}


@pytest.mark.once
@pytest.mark.parametrize("row", ["{},{}.0", "{};{},00"])
def test_a_status_with_a_decimal_point_is_read(api, row):
    rows = [row.format(f"{SHOP}/{status}", status) for status in (200, 301, 404)]
    job = previewed(api.account, "\n".join([f"URL{row[2]}Status Code", *rows]))

    assert staged_urls(job) == [f"{SHOP}/200"]


def test_rows_that_their_file_calls_unindexable_are_left_out_and_can_be_put_back(api):
    job = previewed(api.account, SCREAMING_FROG)

    assert staged_urls(job) == [f"{SHOP}/", f"{SHOP}/manual.pdf"]
    assert causes(api.data(f"imports/{job.pk}")) == {
        "not_a_page": 2,
        **dict.fromkeys(["redirected", "broken", "canonical_elsewhere", "noindex", "blocked"], 1),
    }
    browser = signed_in(api.account)
    assert "Put back the 7 unindexable" in text_of(browser.get(f"/imports/{job.pk}"))
    browser.post(f"/imports/{job.pk}/review", {"wish": "keep"})
    read_files()
    assert (len(staged_urls(job)), api.data(f"imports/{job.pk}")["unindexable"]) == (9, 0)
    assert reviewed(api, job)["accepted"] == 2


def test_a_status_beside_a_links_source_says_nothing_of_the_source(api):
    job = previewed(api.account, f"Source,Anchor,Status Code\n{SHOP}/a,Home,404\n")
    assert job.accepted == 1


@pytest.mark.parametrize("in_slices", [False, True])
def test_pages_are_checked_before_paying(api, site, in_slices, monkeypatch):  # noqa: F811
    site["/good"] = site["/new"] = site["/listed"] = page()
    site["/hidden"], site["/down"] = page("<meta name=robots content=noindex>"), Answer(500)
    site["/old"] = Answer(301, headers={"Location": "/new"})
    site["/copy"] = page("<link rel=canonical href=/listed>")
    paths = ["/good", "/copy", "/listed", "/hidden", "/old", "/gone", "/down"]
    job = previewed(api.account, "\n".join(map(site.at, paths)))
    ledger.adjust(api.account, -996_00)
    assert (job.unchecked, api.post(f"imports/{job.pk}/confirm").status_code) == (7, 402)
    if in_slices:
        monkeypatch.setattr("imports.staging.URLS_PER_CHUNK", 1)
        monkeypatch.setattr("imports.staging.CHUNKS_AT_ONCE", 1)
        reviewed(api, job, keep_unindexable=True)
        checking.review(job.pk, check_pages=True)
        assert error_of(api.post(f"imports/{job.pk}/confirm")) == (409, "WRONG_STATE")
        while (job := Import.objects.get()).state == "CHECKING":
            checking.CHECKING.work(Lease([job], over=lambda: True).take())
        read_files()
        preview = api.data(f"imports/{job.pk}")
    else:
        preview = reviewed(api, job, check_pages=True)

    assert causes(preview) == dict.fromkeys(
        ["canonical_elsewhere", "noindex", "redirected", "broken"], 1
    )
    assert [preview[n] for n in ("accepted", "stand_ins", "unchecked", "repeated")] == [4, 1, 2, 0]
    assert (api.post(f"imports/{job.pk}/confirm").status_code, api.balance) == (200, 0)
    ADVANCING.run_due()
    sent = Submission.objects.values_list("url", flat=True)
    assert sorted(sent) == list(map(site.at, ["/down", "/good", "/listed", "/new"]))


def test_a_page_that_was_mended_comes_back_with_the_next_check(api, site):  # noqa: F811
    job = previewed(api.account, site.at("/a"))
    assert reviewed(api, job, check_pages=True)["accepted"] == 0
    site["/a"] = page()
    assert reviewed(api, job, check_pages=True)["accepted"] == 1


def test_a_sitemap_entry_without_an_address_gets_a_warning(api, site):  # noqa: F811
    site["/s.xml"] = sitemap = (
        f"<urlset><url><loc>{SHOP}/a</loc></url><url><lastmod>2026-01-01</lastmod></url>"
        "<url><loc/></url></urlset>"
    )
    api.post("imports/sitemap", {"url": site.at("/s.xml")})
    previewed(api.account, sitemap, "s.xml")

    for job in Import.objects.all():
        assert (job.accepted, "2 entries have no address" in job.warnings[0]) == (1, True)
