import json
import os
import sys
from importlib.metadata import version
from pathlib import Path

import django
from django.apps import apps

# Tables for features that CrawlMe does not use.
UNUSED = {"account.EmailConfirmation", "auth.Group", "auth.Group_permissions"}
MISSING = (
    "No {} is stored, so nothing shows that its table survives a backup. In create_every_kind of"
    " tests/stored_data/records.py, make the product write one, and leave it there. Check with:"
    " python -m tests.stored_data SOME_EMPTY_FOLDER"
)


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from core import audit
    from crawlme.ops.backup.dump import dump
    from tests.stored_data.records import create_every_kind

    facts = create_every_kind()
    models = apps.get_models(include_auto_created=True)
    empty = {model._meta.label for model in models if not model._base_manager.exists()} - UNUSED
    if faults := [*audit.breaches(), *(MISSING.format(label) for label in sorted(empty))]:
        sys.exit("\n".join(faults))
    stem = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parent, version("crawlme"))
    with Path(f"{stem}.gz").open("wb") as target:
        print(f"Wrote {dump(target):,} rows to {target.name}")
    Path(f"{stem}.json").write_text(json.dumps(facts, indent=1) + "\n")


main()
