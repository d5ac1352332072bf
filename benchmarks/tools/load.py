"""A small, bounded load driver for API v2 on loopback. Prints one JSON line.

    python load.py PORT keys.txt submit:1000 --seconds 5 --clients 4

Work: `submit:N` (N fresh URLs a request, with an Idempotency-Key), `balance`,
`batch` (a batch summary) or `list` (the first 100 submissions).
Any answer but 200 or 201 stops the run: a refusal is not throughput.
"""

import argparse
import http.client
import json
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WORDS = ("blog", "products", "collections", "news", "guides", "caf\u00e9", "2026", "how-to")


class Client:
    def __init__(self, port: int, key: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        rng = random.Random(key)
        self.stems = [
            f"https://www.shop-{rng.randrange(20)}.example.com/"
            f"{rng.choice(WORDS)}/{rng.choice(WORDS)}-{rng.getrandbits(48):x}-"
            for _ in range(1000)
        ]

    def call(self, path: str, body: bytes | None = None, **headers: str) -> bytes:
        method = "POST" if body else "GET"
        self.connection.request(method, f"/api/v2/{path}", body, self.headers | headers)
        response = self.connection.getresponse()
        answer = response.read()
        if response.status not in (200, 201):
            raise SystemExit(f"{method} {path}: {response.status} {answer[:200]!r}")
        return answer

    def submit(self, count: int) -> bytes:
        tag = uuid.uuid4().hex
        body = json.dumps({"urls": [stem + tag[:12] for stem in self.stems[:count]]})
        return self.call("submissions", body.encode(), **{"Idempotency-Key": tag})


def latencies(client: Client, work: str, seconds: float) -> list[float]:
    kind, _, count = work.partition(":")
    path = {"balance": "balance", "list": "submissions?per_page=100"}.get(kind, "")
    if kind == "batch":
        path = f"batches/{json.loads(client.submit(10))['data']['batch_id']}"
    times, deadline = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        if kind == "submit":
            client.submit(int(count))
        else:
            client.call(path)
        times.append(time.perf_counter() - start)
    return times


def measure(
    port: int, keys: list[str], work: str, seconds: float, clients: int
) -> dict[str, object]:
    users = [Client(port, keys[n % len(keys)]) for n in range(clients)]
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        runs = pool.map(lambda user: latencies(user, work, seconds), users)
        times = sorted(t for run in runs for t in run)
    return {
        "work": work,
        "per_second": round(len(times) / (time.perf_counter() - start), 1),
        "p50_ms": round(times[len(times) // 2] * 1000, 2),
        "p99_ms": round(times[int(len(times) * 0.99)] * 1000, 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("keys", type=Path)
    parser.add_argument("work")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--clients", type=int, default=4)
    args = parser.parse_args()
    keys = args.keys.read_text().split()
    print(json.dumps(measure(args.port, keys, args.work, args.seconds, args.clients)))
