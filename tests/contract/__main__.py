"""Take the tour, print how it differs from the recording, and record it."""

import argparse
from pathlib import Path

from tests.contract import comparison, tour
from tests.contract.installation import ROOT, installed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--since",
    type=Path,
    metavar="CHECKOUT",
    help="record nothing, but print how the recording differs from an earlier release with a .venv",
)
earlier = parser.parse_args().since
with installed(earlier or ROOT) as installation:
    taken = tour.take(installation)
if comparison.ANSWERS.exists():
    pair = (taken, comparison.recorded()) if earlier else (comparison.recorded(), taken)
    for where, (before, after) in comparison.differences(*pair).items():
        print(f"{where}: {before!r:.200} -> {after!r:.200}")
if not earlier:
    comparison.record(*taken)
