"""Our CSV files as LibreOffice opens them, expecting commas or expecting semicolons."""

import subprocess

import pytest
from lxml import etree

from tests.support.accounts import AccountFactory, Api

pytestmark = pytest.mark.packaging
NAMES = [
    "=1+1",
    "+1+1",
    "-1+1",
    "@SUM(1)",
    "a;=1+1;b",
    'a";=1+1;"b',
    'a;"=1+1";b',
    "a; =1+1;b",
    "a,=1+1,b",
    '=HYPERLINK("https://example.com/")',
    'Frühling, "Größe" 日本',
]
REPEATS = "string(@*[local-name()='number-columns-repeated'])"
URLS = [f"https://shop.example.com/red,blue;=1+{n};x" for n in range(len(NAMES))]


def opened(folder, separator, files):
    """Each file as a sheet. The last option has formulas evaluated, as the dialog does."""
    for name, content in files.items():
        (folder / f"{name}.csv").write_bytes(content)
    options = f"{ord(separator)},34,76,1,,1033,false,false,false,false,false,0,true"
    command = ["soffice", f"-env:UserInstallation={folder.as_uri()}/profile", "--headless"]
    command += [f"--infilter=CSV:{options}", "--convert-to", "fods"]
    subprocess.run([*command, *(f"{name}.csv" for name in files)], cwd=folder, check=True)
    return {name: etree.parse(folder / f"{name}.fods") for name in files}


def rows_of(sheet):
    return [
        [cell.xpath("string(*)") for cell in row for _ in range(int(cell.xpath(REPEATS) or 1))]
        for row in sheet.iter("{*}table-row")
    ]


def column(sheet, name):
    header, *rows = rows_of(sheet)
    return [row[header.index(name)] for row in reversed(rows)]


@pytest.mark.parametrize("separator", ",;")
def test_no_text_becomes_a_formula_and_no_row_is_lost(audited, tmp_path, separator):
    api = Api(AccountFactory(sandbox=True))
    for name, url in zip(NAMES, URLS, strict=True):
        assert api.post("submissions", {"urls": [url], "name": name}).status_code == 201
    paths = {"batches": "batches", "urls": "submissions/search", "ledger": "ledger"}
    files = {name: api.get(f"{path}?format=csv").getvalue() for name, path in paths.items()}
    unguarded = f"a{separator}=1+1{separator}b\r\n".encode()

    sheets = opened(tmp_path, separator, files | {"unguarded": unguarded})

    formulas = "//@*[local-name()='formula']"
    with_formulas = [name for name, sheet in sheets.items() if sheet.xpath(formulas)]
    assert with_formulas == ["unguarded"]
    assert len(rows_of(sheets["batches"])) == len(rows_of(sheets["urls"])) == len(NAMES) + 1
    if separator == ",":
        assert [url.replace("'", "") for url in column(sheets["urls"], "url")] == URLS
        names = column(sheets["batches"], "name")
        assert [name.replace("'", "") for name in names] == NAMES
        assert column(sheets["ledger"], "amount")[-1] == "-1"
