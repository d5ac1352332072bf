"""docs/operating.md has one row for each option, variable and command."""

import re
from collections import Counter

import pytest

from core import options
from tests.support.service import ROOT

pytestmark = pytest.mark.once


def rows(heading):
    """Each name in the first column of a section's tables, with the second column."""
    page = (ROOT / "docs" / "operating.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.+?) \| (.+?) \|", section, re.M)
    found = [(name, two) for one, two in cells for name in re.findall(r"`(\w+)[^`]*`", one)]
    assert set(Counter(name for name, _ in found).values()) == {1}
    return dict(found)


def test_each_option_is_listed_with_its_default():
    defaults = {name: one.metadata["default"] or "Empty" for name, one in options.FIELDS.items()}
    assert rows("Options") == defaults


def test_each_variable_is_listed():
    readers = ("crawlme/settings.py", "crawlme/ops/secrets/secret.py")
    source = "".join((ROOT / path).read_text() for path in readers)
    read = re.findall(r'"(CRAWLME_[A-Z_]+|DATABASE_URL|REDIS_URL)"', source)
    assert rows("Variables").keys() == set(read)


def test_each_command_is_listed():
    ours = {path.stem for path in ROOT.glob("*/management/commands/[!_]*.py")}
    assert rows("Commands").keys() == ours | {"changepassword", "check"}
