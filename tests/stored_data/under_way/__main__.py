import json
import sys
from pathlib import Path

from tests.stored_data.under_way.leaving import Release, leave_work
from tests.stored_data.under_way.world import World, urls
from tests.support.stores import Stores, wait_until


def main(checkout, version):
    stem = Path(__file__).parent.resolve() / version
    release = Release(Path(checkout).resolve(), Stores.create())
    with World() as world:
        facts = leave_work(release, world)
        release.run("backup", f"{stem}.gz")
        # As in life, the service goes on after its backup.
        with release.until_killed(facts["api_key"]):
            wait_until(lambda: set(urls("queued", "imported")) <= set(world.paid.taken))
        facts["billed_after_the_backup"] = world.paid.jobs[len(facts["billed"]) :]
    Path(f"{stem}.json").write_text(json.dumps(facts, indent=1) + "\n")


main(*sys.argv[1:])
