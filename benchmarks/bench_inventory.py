"""The inventory of pages: its size with a year's history, its writes, and its lists at scale."""

import json
import subprocess

from benchmarks.harness import Installation, print_table
from tests.support.service import MANAGE, environment


def main(scale: float) -> None:
    small, large = max(1000, int(10_000 * min(scale * 10, 1))), max(2000, int(1_000_000 * scale))
    for store, production in (("PostgreSQL", True), ("Embedded", False)):
        with Installation(production=production) as installation:
            installation.create_account("shop", "--sandbox")
            installation.run("set_option", "rate_limit_per_minute", 10**6)
            sizes, agency = {"small": small, "large": large}, ("--role", "reseller", "--sandbox")
            keys = {name: installation.create_account(name, *agency)["api_key"] for name in sizes}
            probe = f"from benchmarks.inventory_probe import main; main({sizes}, {keys})"
            # It takes longer than `installation.run` waits.
            command = [*MANAGE, "shell", "-c", probe]
            output = subprocess.check_output(command, env=environment(installation.stores))
            result = json.loads(output.splitlines()[-1])
        print_table(store, ["Work", "Result"], list(result["figures"].items()))
        rows = [(name, a, b, f"{b / a:.2f}x") for name, (a, b) in result["lists"].items()]
        print_table(
            store, ["Page or list, ms", f"{small:,} pages", f"{large:,} pages", "Ratio"], rows
        )
