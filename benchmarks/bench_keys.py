"""A key with scopes, hosts, a cap and an expiry, in turns with the main key of the same account."""

import statistics
from typing import Any

import requests

from benchmarks.bench_api import WORK, drive, funded_keys
from benchmarks.harness import Installation, print_table

ROUNDS = 5
# The load driver submits to twenty subdomains of this host.
LIMITS = {
    "name": "restricted",
    "scopes": ["read", "submit"],
    "hosts": ["example.com", "example.org"],
    "spending_cap": 10**9,
    "cap_period": "month",
    "expires_at": "2100-01-01T00:00:00Z",
}


def restricted(service: Any, main_key: str) -> str:
    headers = {"Authorization": f"Bearer {main_key}"}
    answer = requests.post(f"{service.url}/api/v2/keys", json=LIMITS, headers=headers, timeout=60)
    return str(answer.json()["data"]["api_key"])


def main(scale: float) -> None:
    rows = []
    with Installation(production=True) as product:
        # No worker runs, so this endpoint is never called.
        product.run("add_provider", "indexnow", "--config", '{"endpoint": "http://127.0.0.1:1"}')
        main_keys = funded_keys(product)
        with product.serving("--only", "web", "--workers", "2") as service:
            sides = [main_keys, [restricted(service, key) for key in main_keys]]
            for keys in sides:
                drive(service.port, keys, "submit:37", 1)
            for work in WORK:
                rates: list[list[float]] = [[], []]
                for round in range(ROUNDS):
                    # Each goes first in turn, since the tables grow.
                    for side in (1, 0) if round % 2 else (0, 1):
                        run = drive(service.port, sides[side], work, 2 * scale)
                        rates[side].append(run["per_second"])
                full, limited = map(statistics.median, rates)
                rows.append([work, f"{full:,.0f}", f"{limited:,.0f}", f"{full / limited - 1:+.0%}"])
    print_table("Named keys", ["Work", "Main key /s", "Restricted key /s", "Cost"], rows)
