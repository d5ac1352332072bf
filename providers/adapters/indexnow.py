"""IndexNow: one call tells Bing, Yandex, Naver, Seznam and Yep."""

from collections.abc import Sequence

from core.urls import host_of, origin_of
from providers import key_file
from providers.adapter import Action, CredentialCheck, Handover, Outcome, Report, Scope, Verdict
from providers.adapters.http import DONE, REFUSED, HttpAdapter, Response
from providers.adapters.memo import Memo
from providers.key_file import KeyFileState

REMEMBER_SECONDS = 3600
published: Memo[bool] = Memo()


class IndexNow(HttpAdapter):
    label = "IndexNow"
    default_endpoint = "https://api.indexnow.org"
    max_urls = 10_000
    actions = frozenset(Action)  # The engine learns from the page itself that it has gone.
    engines = ("Bing", "Yandex", "Naver", "Seznam", "Yep")

    def send(self, handover: Handover) -> Report:
        origin = origin_of(handover.urls[0])
        location = key_file.key_file_url(origin, handover.indexnow_key, handover.key_location)
        if not handover.key_location:
            return Report(self._announce(handover, handover.urls, location))
        # An engine may drop the URLs that the file does not cover, and still answer 200.
        outside = Outcome(Verdict.REJECTED, f"The key file {location} covers only its own folder.")
        left_out = {url: outside for url in handover.urls if not key_file.covers(location, url)}
        urls = [url for url in handover.urls if url not in left_out]
        return Report(self._announce(handover, urls, location) if urls else outside, left_out)

    def probe(self, deadline: float) -> CredentialCheck:
        return CredentialCheck(True, "There is no credential to test: each site has a key file.")

    def _announce(self, handover: Handover, urls: Sequence[str], location: str) -> Outcome:
        key = handover.indexnow_key
        doubt = ""
        if not published.get((location, key)):
            seconds = min(key_file.SECONDS, handover.seconds_left / 2)
            file = key_file.check_key_file(origin_of(urls[0]), key, location, seconds=seconds)
            if file.published:
                published.put((location, key), True, REMEMBER_SECONDS)
            elif file.state is KeyFileState.UNCONFIRMED:
                doubt = file.message
            elif file.state is KeyFileState.SITE_DOWN:
                return Outcome(Verdict.RETRY, file.message, scope=Scope.HOST)
            else:
                return Outcome(Verdict.REJECTED, file.message, scope=Scope.HOST)
        response = self.call(
            "POST",
            f"{self.endpoint.removesuffix('/indexnow')}/indexnow",
            handover.deadline,
            json={"host": host_of(urls[0]), "key": key, "keyLocation": location, "urlList": urls},
        )
        return self._translate(response, location, key, doubt)

    def _translate(self, response: Response, location: str, key: str, doubt: str) -> Outcome:
        is_page = response.body.lstrip().startswith(b"<")
        match response.status:
            case 200 | 202 if not _is_receipt(response):
                return response.fault()
            case 202 if doubt:
                reason = f"{doubt} No search engine has confirmed it yet."
                return response.outcome(Verdict.RETRY, reason, Scope.HOST)
            case 200 | 202:
                return DONE
            case 400 | 422:
                return response.outcome(Verdict.REJECTED, REFUSED)
            case 403 if response.at("errorCode") == "SiteVerificationNotCompleted":
                reason = f"The search engine has not finished checking the key file {location}."
                return response.outcome(Verdict.RETRY, reason, Scope.HOST)
            case 403 if not is_page:  # A page comes from a proxy, and says nothing of the key.
                published.forget((location, key))
                advice = key_file.how_to_publish(location, key)
                reason = f"The search engine did not accept the site's key file. {advice}"
                return response.outcome(Verdict.CREDENTIAL_BROKEN, reason, Scope.HOST)
            case 429:
                return response.busy(Scope.PROVIDER)
        return response.fault()


def _is_receipt(response: Response) -> bool:
    """Engines answer with nothing, a word, or JSON such as `{"success": true}`."""
    if response.json:
        return response.at("success") is True and not response.at("errorCode")
    return response.body.strip().lower() in (b"", b"{}", b"ok", b"accepted")
