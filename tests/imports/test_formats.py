"""Files as people save them give the URLs that they meant, a question, or a named cause."""

import csv
import gzip
import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imports import preview
from imports.files import unpacking
from imports.models import State
from imports.sources import uploads
from tests.imports.support import numbered, previewed, read_files, staged_urls, workbook, zipped
from tests.support.stand_in import Answer, StandIn

pytestmark = pytest.mark.once

SITE = "https://example.com"
CHART = "Datum,Klicks\n2026-03-01,12\n2026-03-02,15\n"
SITEMAP = f"<urlset><url><loc>{SITE}/a</loc></url><url><loc>{SITE}/b</loc></url></urlset>"


def spelled(text):
    """`@` stands for the site."""
    return text.replace("@", SITE)


def paths(job):
    assert job.state == State.READY, (job.error, job.columns)
    return " ".join(url.removeprefix(SITE) for url in staged_urls(job))


def offered(job):
    assert job.state == State.NEEDS_COLUMNS, (job.error, job.sample)
    return [column["name"] for column in job.columns]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("URL,Zuletzt gecrawlt\n@/a,2026-03-01\n", "/a"),
        ("Address;Status\n@/red,blue;200\n", "/red,blue"),
        ("@/red,blue", "/red,blue"),
        ("@/red,blue\n@/a\n@/b;jsessionid=1\n", "/red,blue /a /b;jsessionid=1"),
        ("URL\n@/red,blue\n@/black,white\n@/a", "/red,blue /black,white /a"),
        ("URL\n@/red,blue\n@/black,white\n", "/red,blue /black,white"),
        ('URL\n"@/red,blue"\n@/a\n', "/red,blue /a"),
        ('URL,Clicks\n"@/red,blue",3\n', "/red,blue"),
        ("@/a,2026-03-01\n@/b,01.03.2026\n", "/a /b"),
        ("@/a,Spring sale\n@/b,Our shoes\n", "/a /b"),
        ("@/a;200\n@/b;1,5\n", "/a /b"),
        ("```\n@/a\n```\n", "/a"),
        ("@/a,\n@/b,\n", "/a /b"),
        ("@/a\t200\n@/b,c\t404\n", "/a /b,c"),
        ("1,@/a,200\n2,@/b,404\n", "/a /b"),
        ("| Page | Clicks |\n| @/a | 1 |\n| @/b | 2 |\n", "/a /b"),
        ("sep=;\nPage;CTR\n@/a;1,5\n@/b;2,5\n", "/a /b"),
        ("Top pages, March\n\n,,\nURL,Clicks,CTR\n@/a,1,2\n,,\n\n@/b,3,4\n", "/a /b"),
        ("Top pages, March\n@/a\n@/red,blue\n@/b\n", "/a /red,blue /b"),
        ("Pages, by clicks; March\nURL\n@/a;b\n", "/a;b"),
        ("Top pages, March\nURL\n@/red,blue\n@/black,white\n", "/red,blue /black,white"),
        ("Pages, by clicks\nNote\tURL\n\t@/red,blue\n", "/red,blue"),
        ('Note\tURL\n"x\n1;"\t@/a\n\t@/b;c\n', "/a /b;c"),
        ("URL,Note\n@/a\n@/b,old\n@/c\n", "/a /b /c"),
        ("URL,Note\n@/a,1\nURL,Note\n@/b,2\n", "/a /b"),
        ("URL,Clicks\n,4\n@/a,1\n", "/a"),
        ('URL,Note\n@/a,"one, and\ntwo"\n@/b,x\n', "/a /b"),
        ('URL,Note\n"@/a\n@/b",two\n', "/a /b"),
        ("URL,Clicks\r@/a,1\r@/b,2\r", "/a /b"),
        ("\ufeff  @/a\xa0\r\n\r\n# later\r\n\t@/b \r\n", "/a /b"),
        ("@/a, @/b;@/c @/d\n", "/a /b /c /d"),
        ("@/web/2020/@/a\n@/b?u=@/c,@/d\n", f"/web/2020/{SITE}/a /b?u={SITE}/c,{SITE}/d"),
        ("@/price list\n@/a\n", "/price%20list /a"),
        ("1. @/a\n2. @/b\n", "/a /b"),
        ("@/a,\n@/b;\n@/c\n", "/a /b /c"),
        ('"@/a",\n\'@/b\',\n"@/c"\n', "/a /b /c"),
        ("- @/a\n@/b\n@/c\n", "/a /b /c"),
        ("- [A](@/a)\n- [Big sale](@/b)\n", "/a /b"),
        ("`@/a`\n(@/b)\n", "/a /b"),
        ("@/a，@/b、@/c\n", "/a /b /c"),
        ("URL,Clicks;;\n@/a,3;;\n@/b,4;;\n", "/a /b"),
        ('"URL,Clicks"\n"@/a,3"\n\n"""@/red,blue"",4"\n', "/a /red,blue"),
        ('"URL"\n"@/a,3"\n"@/b,4"\n', "/a,3 /b,4"),
        ("<@/a>\n'@/b\n", "/a /b"),
        ('Page,Clicks\n"=HYPERLINK(""@/a"",""Sale"")",1\n', "/a"),
        ("URL,Clicks\nHTTPS://EXAMPLE.COM/A,1\n", "/A"),
        ("Name,URL\n" + "none,\n" * 6000 + "one,@/a\n", "/a"),
    ],
    ids=lambda value: repr(value[:50]),
)
def test_a_list_gives_its_urls_and_nothing_is_counted_invalid(account, text, expected):
    job = previewed(account, spelled(text))

    assert (paths(job), job.invalid) == (expected, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_is_read_however_it_was_saved(account, encoding):
    job = previewed(account, spelled("Seite\tKlicks\n@/café\t1\n").encode(encoding))

    assert paths(job) == "/caf%C3%A9"


def test_a_legacy_encoding_is_never_guessed(account):
    job = previewed(account, spelled("URL;Größe\n@/a;groß\n@/café;1\n").encode("cp1252"))

    assert paths(job) == "/a"
    assert "Save the file as “CSV UTF-8”" in job.reasons[0]["reason"]


@settings(max_examples=60)
@given(
    separator=st.sampled_from(",;\t|"),
    before=st.integers(0, 2),
    after=st.integers(0, 2),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Export\n\n", "Pages, by clicks; March\n"]),
    rows=st.lists(
        st.tuples(st.text("ab,;=1", max_size=5), st.text('x1 ,;|"\n', max_size=6)),
        min_size=1,
        max_size=5,
    ),
)
def test_any_table_with_a_header_is_read_back(
    account, separator, before, after, quoting, title, rows
):
    text = io.StringIO(title)
    text.seek(len(title))
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow([*["Note"] * before, "URL", *["More"] * after])
    for number, (path, note) in enumerate(rows):
        writer.writerow([*[note] * before, f"{SITE}/{number}{path}z", *[note] * after])

    job = previewed(account, text.getvalue())

    assert paths(job) == " ".join(f"/{n}{path}z" for n, (path, _) in enumerate(rows))


def test_mistaken_urls_are_counted_and_not_taken_for_a_header(account):
    job = previewed(account, spelled("www.example.com/a\n@/b\nnonsense\n@/b#top\n"))

    assert (paths(job), job.entries, job.invalid, job.repeated) == ("/b", 4, 2, 1)
    assert job.reasons[0]["examples"] == ["www.example.com/a", "nonsense"]


def test_a_url_that_an_unquoted_comma_may_have_cut_is_not_charged_for(account):
    job = previewed(account, spelled("URL,Status\n@/a,200\n@/red,blue,200\n@/b,200\n"))

    assert (paths(job), job.invalid) == ("/a /b", 1)
    assert "cut short at a comma" in job.reasons[0]["reason"]


def test_a_remark_is_not_taken_for_part_of_a_url(account):
    job = previewed(account, spelled("@/a - new\n[Sale](@/b)\n@/Q1 - plan.pdf\n@/c\n"))

    assert paths(job) == "/b /Q1%20-%20plan.pdf /c"
    assert job.reasons[0]["examples"] == [f"{SITE}/a - new"]


@pytest.mark.parametrize("line", ["@/b, the new page", "@/very-lo...", "@/very-lo…"])
def test_a_url_that_runs_on_or_was_shortened_is_not_charged_for(account, line):
    job = previewed(account, spelled(f"@/a\n{line}\n@/c\n"))

    assert (paths(job), job.invalid) == ("/a /c", 1)


def test_a_url_in_a_line_that_is_taken_for_the_header_is_named(account):
    job = previewed(account, spelled("first of all, see @/a\n@/b\n@/c\n@/d\n"))

    assert paths(job) == "/b /c /d"
    assert f"{SITE}/a stands above the header" in job.warnings[0]


def test_a_workbook_whose_rows_were_never_split_into_columns(account):
    lines = ["URL;Klicks;CTR", f"{SITE}/a;3;1,5", f"{SITE}/red,blue;4;2"]
    job = previewed(account, workbook(lambda book: book.add_worksheet().write_column("A1", lines)))

    assert (paths(job), job.invalid) == ("/a /red,blue", 0)


def test_the_site_named_in_a_title_block_is_left_out(account):
    job = previewed(account, spelled("Property,@/\n\nPage,Clicks,CTR\n@/a,1,2\n@/b,1,2\n"))

    assert paths(job) == "/a /b"
    assert job.warnings == [f"{SITE}/ stands above the header, so it was left out."]


BACKLINKS = spelled("Referring page URL\tTarget URL\n@/from\t@/to\n").encode("utf-16")


def test_two_columns_of_urls_are_offered_and_neither_is_priced(account):
    job = previewed(account, BACKLINKS)

    assert (offered(job), job.cost) == (["Referring page URL", "Target URL"], 0)
    assert job.columns[1]["examples"] == [f"{SITE}/to"]
    for choice, expected in (
        ([2], "/to"),
        (["referring page url"], "/from"),
        (["all"], "/from /to"),
    ):
        uploads.choose_columns(job.pk, choice)
        read_files()
        job.refresh_from_db()
        assert paths(job) == expected


def test_columns_can_be_named_with_the_upload(account):
    assert paths(previewed(account, BACKLINKS, columns=["Target URL"])) == "/to"

    mistaken = previewed(account, BACKLINKS, columns=["Goal"])
    assert len(offered(mistaken)) == 2
    assert "“Goal”" in mistaken.error


@pytest.mark.parametrize("text", ["@/a,200\n@/b,404\n", "@/map/1.5,2.5", "@/red,blue\n@/a,b\n"])
def test_a_comma_that_may_belong_to_the_url_is_asked_about(account, text):
    job = previewed(account, spelled(text))

    assert offered(job) == ["Up to the first comma", "Whole lines"]


def test_a_search_console_export_is_read_past_its_charts(account):
    pages = spelled("URL,Zuletzt gecrawlt\n@/a,2026-03-01\n")
    files = {"Diagramm.csv": CHART, "Tabelle.csv": pages, "__MACOSX/._Tabelle.csv": b"\0" * 99}

    job = previewed(account, zipped(files), "export.zip")

    assert (paths(job), job.invalid, job.warnings) == ("/a", 0, [])


def test_several_lists_in_a_zip_are_offered_and_what_is_skipped_is_named(account):
    files = {
        "a.txt": f"{SITE}/a",
        "maps/s.xml.gz": gzip.compress(SITEMAP.encode()),
        "r.pdf": "%PDF",
    }

    job = previewed(account, zipped(files), "all.zip")
    assert offered(job) == ["Whole lines", "Sitemap"]
    assert job.columns[0]["part"] == "a.txt"

    job = previewed(account, zipped(files), "all.zip", columns=["all"])
    assert (paths(job), job.repeated) == ("/a /b", 1)
    assert job.warnings[0].startswith("r.pdf was skipped. It is a PDF.")


@pytest.mark.parametrize(
    "content",
    [
        SITEMAP.encode(),
        gzip.compress(SITEMAP.encode()),
        gzip.compress(spelled("URL,n\n@/a,1\n@/b,2").encode()),
        zipped({"inner.zip": zipped({"list": spelled("@/a\n@/b")})}),
    ],
    ids=["sitemap", "gzipped sitemap", "gzipped CSV", "nested ZIP"],
)
def test_content_tells_the_format_whatever_the_name(account, content):
    assert paths(previewed(account, content, "wrong.xlsx")) == "/a /b"


def test_an_uploaded_index_is_followed_and_a_child_that_fails_is_named(account):
    with StandIn(
        lambda call: Answer(200, SITEMAP) if "posts" in call.path else Answer(404)
    ) as site:
        children = [f"{site.origin()}/posts.xml", f"{site.origin()}/pages.xml", "relative.xml"]
        listed = "".join(f"<sitemap><loc>{child}</loc></sitemap>" for child in children)
        job = previewed(account, f"<sitemapindex>{listed}</sitemapindex>", "index.xml")

    assert paths(job) == "/a /b"
    assert "'relative.xml', which is not a web address" in job.warnings[0]
    assert job.warnings[1].startswith(f"{children[1]} could not be fetched")


def test_a_workbook_gives_the_addresses_behind_its_labels(account):
    def fill(book):
        book.add_worksheet("Empty")
        book.add_worksheet("Chart").write_row(0, 0, ["Day", 1.5])
        sheet = book.add_worksheet("Pages")
        sheet.write("C2", "March")
        sheet.write_row("C4", ["Clicks", "Page"])
        sheet.write_column("C5", range(5))
        sheet.write_url("D5", f"{SITE}/sale", string="Spring sale")
        sheet.write_formula("D6", f'=HYPERLINK("{SITE}/formula","Open")', value="Open")
        sheet.write_url("D7", f"{SITE}/stale", string=f"{SITE}/edited")
        sheet.write_url("D8", f"{SITE}/very-long", string=f"{SITE}/very…")
        sheet.write_formula("D9", f'=HYPERLINK("{SITE}/"&C9)', value=f"{SITE}/red,4")

    job = previewed(account, workbook(fill), "pages.xlsx")

    assert (paths(job), job.invalid) == ("/sale /formula /edited /very-long /red,4", 0)
    assert job.columns[0]["part"] == "Pages"


def far_corner(book):
    sheet = book.add_worksheet()
    sheet.write("A1", f"{SITE}/a")
    sheet.write("XFD1048576", "x")


def one_long_string_many_times():
    def fill(book):
        book.add_worksheet().write_column("A1", ["x" * 30_000] * 20_000)

    return workbook(fill)


def with_password(archive):
    flags = archive.index(b"PK\x01\x02") + 8
    return archive[:flags] + b"\x01" + archive[flags + 1 :]


def nested(depth):
    return zipped({"z": nested(depth - 1)}) if depth else numbered(1)


UNREADABLE = {
    "no URLs": (lambda: CHART, "no URLs that start with http"),
    "no scheme": (lambda: "Page,n\nexample.com/a,1", "Write “example.com/a” in full"),
    "open quote": (lambda: spelled('URL,n\n@/a,"5 inch\n@/b,2\n'), "opens on line 2"),
    "PDF": (lambda: b"%PDF-1.7 https://example.com/a", "It is a PDF"),
    "cut JSON": (lambda: spelled('{"urls": [\n"@/a"'), "JSON is cut off or broken at line 2"),
    "deep JSON": (lambda: "[" * 200_000, "nested too deeply"),
    "binary": (lambda: b"\x7fELF" + bytes(range(256)) * 9, "It is not text"),
    "web page": (lambda: "<!DOCTYPE html><html></html>", "web page"),
    "Word": (lambda: zipped({"[Content_Types].xml": "", "word/a.xml": ""}), "not a spreadsheet"),
    "empty ZIP": (lambda: zipped({}), "no URLs"),
    "cut ZIP": (lambda: zipped({"a.txt": numbered(99)})[:-30], "damaged or cut off"),
    "cut gzip": (lambda: gzip.compress(numbered(99).encode())[:-9], "damaged or cut off"),
    "cut UTF-16": (lambda: numbered(2).encode("utf-16")[:-1], "damaged or cut off"),
    "cut sitemap": (lambda: SITEMAP[:-20], "cut off"),
    "broken workbook": (lambda: zipped({"xl/workbook.xml": "<a"}), "damaged workbook"),
    "password": (lambda: with_password(zipped({"a.txt": numbered(1)})), "password"),
    "bzip2 in ZIP": (lambda: zipped({"a": numbered(1)}, zipfile.ZIP_BZIP2), "compression"),
    "ZIP bomb": (lambda: zipped({"a.txt": b"\n" * 2**26}), "200 times its size"),
    "gzip bomb": (lambda: gzip.compress(b"\n" * 2**22) * 2000, "1 GB"),
    "XLSX bomb": (lambda: zipped({"xl/workbook.xml": b" " * 2**26}), "200 times its size"),
    "sparse XLSX bomb": (lambda: workbook(far_corner), "too large to open"),
    "shared string bomb": (one_long_string_many_times, "too large to open"),
    "nesting": (lambda: nested(4), "nested more than 3 deep"),
    "many files": (lambda: zipped(dict.fromkeys(map(str, range(2001)), "")), "2,000 files"),
    "endless line": (lambda: "x" * 5 * 2**20, "line 1 is over 4 MB"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_a_file_that_cannot_be_read_fails_with_its_cause(account, case, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 60 * 2**20)
    make, cause = UNREADABLE[case]

    job = previewed(account, make())

    assert (job.state, job.cost) == (State.FAILED, 0)
    assert cause in job.error


def test_the_limit_counts_distinct_urls(account, monkeypatch):
    monkeypatch.setattr(preview, "MAX_URLS", 1500)

    assert previewed(account, numbered(1500) * 2).accepted == 1500
    assert "more than 1,500 URLs" in previewed(account, numbered(1501)).error
