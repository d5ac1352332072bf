"""Pages with a known index status on the first day, of 50,000 that get impressions."""

import json
import time
from datetime import UTC, datetime, timedelta

import requests

from benchmarks.harness import Installation, peak_megabytes, print_table
from tests.support.providers.google import GoogleApis
from tests.support.stores import wait_until

PAGES = 50_000
INSPECTIONS_A_DAY = 2000


def main(scale: float) -> None:
    size = int(PAGES * scale)
    with GoogleApis("sc-domain:example.com") as google, Installation(production=False) as product:
        origin, day = google.origin("shop.example.com"), datetime.now(UTC) - timedelta(days=3)
        google.shown[day.date().isoformat()] = {f"{origin}/p/{n}": 1 + n % 9 for n in range(size)}
        product.run("add_provider", "google", "--config", json.dumps({"endpoint": google.url}))
        api = requests.Session()
        api.headers["Authorization"] = f"Bearer {product.create_account('shop')['api_key']}"
        product.run("set_option", "rate_limit_per_minute", 10**6)
        with product.serving() as service:
            base, began = f"{service.url}/api/v2", time.monotonic()
            api.post(f"{base}/credentials", json={"kind": "google", "secret": google.key_file()})
            site_id = api.post(f"{base}/sites", json={"url": origin}).json()["data"]["id"]

            def indexed() -> int:
                time.sleep(1)
                return int(api.get(f"{base}/sites/{site_id}").json()["data"]["index"]["indexed"])

            wait_until(lambda: indexed() >= size, 600, "the search data")
            seconds, known = time.monotonic() - began, indexed()
            row = [
                f"{known:,}",
                f"{known / INSPECTIONS_A_DAY:.1f}x",
                google.inspected.total(),
                f"{seconds:.0f}",
                f"{peak_megabytes(service):.0f}",
            ]
    header = ["Pages with a status", "Of the inspection quota", "Inspections", "Seconds", "Peak MB"]
    print_table("Search data", header, [row])
