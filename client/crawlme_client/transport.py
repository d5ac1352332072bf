"""Sends one request until it has a clear answer."""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from crawlme_client.errors import CrawlMeError, Refused, StillRunning, TooExpensive, Unconfirmed

if TYPE_CHECKING:
    from requests import PreparedRequest, Response

VERSION = "0.2.0"
TIMEOUTS = (10, 120)  # To connect, and to hear from a server that is opening a slow page.
FIRST_PAUSE = 0.5
MAX_KEY_LENGTH = 120  # The API takes 128, and a part's number is added.
MAX_CREDITS = 10**9


class Transport:
    def __init__(self, url: str, api_key: str, retries: int, max_wait: float) -> None:
        import requests  # Here, since it takes longer than all else that `--help` needs.

        address = urlsplit(url := url.strip())
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError(
                "Set CRAWLME_URL to the service's address, such as https://crawlme.example.com."
            )
        if not re.fullmatch(r"[!-~]+", api_key := api_key.strip()):
            raise ValueError("Set CRAWLME_API_KEY to your API key.")
        self.url = url.rstrip("/").removesuffix("/api/v2")
        self.retries, self.max_wait, self._api_key = retries, max_wait, api_key
        self.session = requests.Session()
        self.session.auth = self._sign  # A plain header would give way to a .netrc file.
        self.session.headers["User-Agent"] = f"crawlme-client/{VERSION}"

    def _sign(self, request: "PreparedRequest") -> "PreparedRequest":
        request.headers["Authorization"] = f"Bearer {self._api_key}"
        return request

    def get(self, path: str, **query: Any) -> Any:
        return content_of(self.send("GET", path, query=query))

    def post(self, path: str, body: Mapping[str, Any], key: str | None = None) -> Any:
        return content_of(self.send("POST", path, body, key=key))

    def each(self, path: str, name: str, **query: Any) -> Iterator[Any]:
        """Every item of a list that goes by cursor."""
        while True:
            page = self.get(path, **query)
            yield from page[name]
            if not page.get("next_cursor"):
                return
            query["cursor"] = page["next_cursor"]

    def send(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | bytes | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        key: str | None = None,
    ) -> "Response":
        """Only for requests that are safe to repeat, by their nature or by their key.

        A path with no leading slash is under /api/v2. Fields that are None are left out.
        """
        import requests

        url = self.url + (path if path.startswith("/") else f"/api/v2/{path}")
        headers = {"Idempotency-Key": key} if key else {}
        if isinstance(body, Mapping):
            headers["Content-Type"] = "application/json"
            body = json.dumps({n: v for n, v in body.items() if v is not None}).encode()
        faults, waited, in_doubt = 0, 0.0, False
        while True:
            try:
                response = self.session.request(
                    method, url, query, body, headers, timeout=TIMEOUTS, allow_redirects=False
                )
            except requests.RequestException as error:
                trouble, refusal, in_doubt = _root_cause(error), None, True
            else:
                if response.status_code < 300:
                    return response
                refusal = _refusal(response)
                trouble, status = str(refusal), refusal.status
                if status == 429:
                    asked = response.headers.get("Retry-After", "")
                    pause = max(int(asked) if asked.isdecimal() else 5, FIRST_PAUSE)
                    if (waited := waited + pause) <= self.max_wait:
                        time.sleep(pause)
                        continue
                elif status < 500 and (status not in (401, 403) or not in_doubt):
                    # The service looks for a replay before it refuses for any such reason.
                    raise refusal
                in_doubt |= status >= 500 and refusal.code not in _NOTHING_DONE
            if faults >= self.retries or (refusal and refusal.status < 500):
                if refusal and not in_doubt:
                    raise refusal
                raise Unconfirmed(f"No clear answer came from {self.url}: {trouble}")
            time.sleep(min(FIRST_PAUSE * 2**faults, 30))
            faults += 1


_NOTHING_DONE = ("MAINTENANCE", "PROVIDER_UNAVAILABLE")


def content_of(response: "Response") -> Any:
    """Without the envelope that API v2 puts round it."""
    try:
        answer = json.loads(response.content)
    except ValueError:
        raise Unconfirmed(f"{response.url} did not answer as CrawlMe does.") from None
    return answer["data"] if "success" in answer else answer


def _refusal(response: "Response") -> Refused:
    status = response.status_code
    try:
        answer = json.loads(response.content)
        error = answer.get("error", answer)
        code, message = error["code"].upper(), error.get("message") or error["detail"]
    except (ValueError, LookupError, AttributeError, TypeError):
        message = f"The answer was {status} {response.reason}, and not from CrawlMe."
        if location := response.headers.get("Location"):
            message = f"It redirects to {location}. Set CRAWLME_URL to the service's own address."
        return Refused(f"HTTP_{status}", message, status)
    details = error.get("details", {})
    if code == "COST_CHANGED" or "credit_cost" in details:
        return TooExpensive("TOO_EXPENSIVE", message, status, details)
    return Refused(code, message, status, details)


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error) or type(error).__name__


def new_key() -> str:
    return os.urandom(12).hex()


@contextmanager
def keyed(given: str | None) -> Iterator[str]:
    """The idempotency key of one call. An error carries it, so that the call can be repeated."""
    if given is not None and not re.fullmatch(rf"[A-Za-z0-9_.:-]{{1,{MAX_KEY_LENGTH}}}", given):
        raise ValueError(f"An idempotency key is 1 to {MAX_KEY_LENGTH} of A-Z a-z 0-9 _ - . :")
    key = given or new_key()
    try:
        yield key
    except CrawlMeError as error:
        error.idempotency_key = key
        raise


def checked_cost(max_cost: float | None) -> float | None:
    """Rounded down to the hundredths that the service counts in."""
    if max_cost is None:
        return None
    if not max_cost >= 0:
        raise ValueError("A maximum cost is a number of credits, from 0 up.")
    return int(round(min(max_cost, MAX_CREDITS) * 100, 3)) / 100


def polls(timeout: float | None, what: str) -> Iterator[None]:
    """Yields at once, then at gaps that grow to 5 seconds, which spares the rate limit."""
    began, pause = time.monotonic(), 0.1
    while True:
        yield
        left = float("inf") if timeout is None else began + timeout - time.monotonic()
        if left <= 0:
            raise StillRunning(f"{what} has not ended after {timeout:g} seconds. It goes on.")
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, 5)
