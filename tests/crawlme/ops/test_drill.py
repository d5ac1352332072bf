import subprocess
import sys

import pytest

from core.db import sql
from tests.drill import controls
from tests.support.service import ROOT


def test_a_short_drill_with_every_kind_of_fault_loses_nothing():
    store, faults = ("production", "13") if sql.POSTGRES else ("embedded", "9")
    command = [sys.executable, "-m", "tests.drill", "--store", store, "--faults", faults]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.once
@pytest.mark.parametrize("safeguard", controls.REMOVALS)
def test_the_drills_controls_still_find_their_safeguards(safeguard):
    path, code, _ = controls.REMOVALS[safeguard]
    assert (ROOT / path).read_text().count(code) == 1
