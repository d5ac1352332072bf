import argparse
import os
import subprocess
import sys
from contextlib import ExitStack

import django

from tests.drill import controls
from tests.drill.postgres import Postgres
from tests.support.stores import RedisServer, Stores

STORES = ("production", "embedded")


def main():
    parser = argparse.ArgumentParser("make drill ARGS=", description="Exits 1 if anything is lost.")
    parser.add_argument("--store", choices=STORES, help="default: one, then the other")
    parser.add_argument("--faults", type=int, default=200, help="about one a second")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without", choices=controls.REMOVALS, help="a control: it should fail")
    given = parser.parse_args()
    if not given.store:
        command = [sys.executable, "-m", "tests.drill", *sys.argv[1:], "--store"]
        return max([subprocess.call([*command, store]) for store in STORES])

    with ExitStack() as stack:
        stores = Stores.create(production=False)
        os.environ.update(stores.environment, DJANGO_SETTINGS_MODULE="crawlme.settings")
        postgres = redis = None
        if given.store == "production":
            postgres, redis = stack.enter_context(Postgres()), RedisServer()
            stack.callback(redis.stop)
            os.environ.update(DATABASE_URL=postgres.url, REDIS_URL=redis.url)
        django.setup()
        from tests.drill.run import drill

        program = controls.program_without(given.without, stores.folder / "source")
        print(f"{given.store}: {given.faults} faults, seed {given.seed}", flush=True)
        losses = drill(given.faults, given.seed, program, postgres, redis)
    print(*losses[:20], f"FAILED: {len(losses)} findings." if losses else "Nothing lost.", sep="\n")
    return int(bool(losses))


sys.exit(main())
