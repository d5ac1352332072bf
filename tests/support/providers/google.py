"""Google's token service, Indexing API and Search Console, on one port.

Paths, methods, scopes, fields and enumerations are checked against the discovery documents that
ship with google-api-python-client, in our replies as well as in the requests.
"""

import base64
import hashlib
import json
import re
import time
import uuid
from collections import Counter
from email import message_from_bytes
from functools import cache
from importlib.resources import files
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import crypt, jwt

from tests.support.providers.base import ProviderStandIn
from tests.support.stand_in import Answer

AUDIENCE = "https://oauth2.googleapis.com/token"
CLIENT = {"client_id": "crawlme.apps.example", "client_secret": "the-clients-secret"}


@cache
def discovery(name):
    folder = files("googleapiclient") / "discovery_cache" / "documents"
    return json.loads((folder / f"{name}.json").read_text())


@cache
def methods():
    """(HTTP method, path) -> (the method's description, its document's schemas)."""

    def within(resource):
        yield from resource.get("methods", {}).values()
        for child in resource.get("resources", {}).values():
            yield from within(child)

    return {
        (method["httpMethod"], f"/{method['path']}"): (method, document["schemas"])
        for document in map(discovery, ("indexing.v3", "searchconsole.v1"))
        for method in within(document)
    }


def fits(value, schema, schemas):
    schema = schemas.get(schema.get("$ref"), schema)
    if schema["type"] == "object":
        known = schema["properties"]
        return all(name in known and fits(value[name], known[name], schemas) for name in value)
    if schema["type"] == "array":
        return all(fits(item, schema["items"], schemas) for item in value)
    if schema["type"] in ("integer", "number"):
        return type(value) is int or (type(value) is float and schema["type"] == "number")
    return isinstance(value, str) and value in schema.get("enum", [value])


@cache
def key_pair(number=0):
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    return private.decode(), public


def error(status, message, reason="", **metadata):
    details = [{"reason": reason, "metadata": metadata}]
    return Answer(status, {"error": {"code": status, "message": message, "details": details}})


def multipart(parts):
    """A batch reply, from (the request's Content-ID without its brackets, answer)."""
    text = "".join(
        f"--reply\r\nContent-Type: application/http\r\nContent-ID: <response-{name}>\r\n\r\n"
        f"HTTP/1.1 {answer.status} Reason\r\nContent-Type: application/json\r\n\r\n"
        f"{json.dumps(answer.body, indent=1)}\n\r\n"
        for name, answer in parts
    )
    return Answer(200, f"{text}--reply--\r\n", {"Content-Type": "multipart/mixed; boundary=reply"})


class GoogleApis(ProviderStandIn):
    """`sites` are owned properties: `https://shop.example.com/` or `sc-domain:example.com`.

    `index` maps a URL to the `indexStatusResult` of its inspection. `notices` has each one taken.
    `shown` maps a day to the impressions of each URL. `person` is who signs in, and `grants` are
    the scopes that they agree to, or None for all that are asked for.
    """

    kind = "google"

    def __init__(self, *sites, quota=200, inspections=2000):
        self.sites = dict.fromkeys(sites, "SITE_OWNER")
        self.quota = quota
        self.inspections = inspections
        self.inspected = Counter()
        self.index = {}
        self.shown = {}
        self.person, self.grants = "owner@example.com", None
        self.codes, self.refresh_tokens = {}, {}
        self.notices = []
        self.tokens = {}
        self.disabled = set()  # Of "indexing" and "searchconsole".
        self.project = f"project-{uuid.uuid4().hex[:8]}"
        self.email = f"crawlme@{self.project}.iam.gserviceaccount.com"
        super().__init__()

    def key_file(self, **changes):
        file = {"type": "service_account", "project_id": self.project, "token_uri": AUDIENCE}
        return json.dumps(
            file | {"client_email": self.email, "private_key": key_pair()[0]} | changes
        )

    @property
    def config(self):
        return {"endpoint": self.url, "service_account": self.key_file()}

    @property
    def secrets(self):
        return [key_pair()[0].splitlines()[1], *self.tokens]

    def is_submission(self, call):
        return call.path == "/batch"

    def serve(self, call):
        if (call.method, call.path) == ("POST", "/token"):
            return self.issue_token(call)
        if (call.method, call.path) == ("GET", "/auth"):
            return self.consent(call.query)
        scopes = self.tokens.get(call.headers.get("Authorization", "").removeprefix("Bearer "))
        if not scopes:
            return error(401, "Request had invalid authentication credentials.")
        if (call.method, call.path) == ("POST", f"/{discovery('indexing.v3')['batchPath']}"):
            return self.batch(call, scopes)
        return self.run(call.method, call.path, call.query, call.headers, call.body, scopes)

    def consent(self, query):
        asked = [
            query.get(name) for name in ("client_id", "response_type", "code_challenge_method")
        ]
        if asked != [CLIENT["client_id"], "code", "S256"]:
            return self.breach("wrong request for consent", Answer(400))
        self.codes[code := uuid.uuid4().hex] = query
        answer = {"error": "access_denied"} if self.grants == [] else {"code": code}
        back = f"{query['redirect_uri']}?{urlencode(answer | {'state': query['state']})}"
        return Answer(302, "", {"Location": back})

    def redeem(self, form):
        asked = self.codes.pop(form["code"], {})
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        proof = base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"]
        if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return Answer(400, {"error": "invalid_grant"})
        scopes = self.grants or asked["scope"].split()
        signer = crypt.RSASigner.from_string(key_pair()[0])
        more = {"id_token": jwt.encode(signer, {"email": self.person}).decode()}
        if asked.get("access_type") == "offline" and "consent" in asked.get("prompt", ""):
            more["refresh_token"] = f"1//{uuid.uuid4().hex}"
            self.refresh_tokens[more["refresh_token"]] = scopes
        return self.token_for(scopes, scope=" ".join(scopes), **more)

    def token_for(self, scopes, **more):
        token = f"ya29.{uuid.uuid4().hex}"
        self.tokens[token] = set(scopes)
        lasting = {"expires_in": 3599, "token_type": "Bearer"}
        return Answer(200, {"access_token": token, **lasting, **more})

    def issue_token(self, call):
        form = dict(parse_qsl(call.body.decode()))
        if form.get("grant_type") in ("authorization_code", "refresh_token"):
            if not CLIENT.items() <= form.items():
                return Answer(401, {"error": "invalid_client"})
            if form["grant_type"] == "authorization_code":
                return self.redeem(form)
            scopes = self.refresh_tokens.get(form["refresh_token"])
            return self.token_for(scopes) if scopes else Answer(400, {"error": "invalid_grant"})
        if (call.headers.get_content_type(), form.get("grant_type")) != (
            "application/x-www-form-urlencoded",
            "urn:ietf:params:oauth:grant-type:jwt-bearer",
        ):
            return self.breach("wrong grant", Answer(400, {"error": "unsupported_grant_type"}))
        try:
            claims = jwt.decode(form["assertion"], key_pair()[1], True, AUDIENCE, 60)
        except ValueError:
            claims = {}
        if claims.get("iss") != self.email or claims["exp"] > time.time() + 3660:
            return Answer(400, {"error": "invalid_grant"})
        return self.token_for(claims["scope"].split())

    def batch(self, call, scopes):
        head = f"Content-Type: {call.headers['Content-Type']}\r\n\r\n".encode()
        message = message_from_bytes(head + call.body)
        if message.get_content_type() != "multipart/mixed" or message.defects:
            return self.breach("malformed batch", error(400, "Bad batch"))
        if not 1 <= len(message.get_payload()) <= 100:
            return self.breach("wrong number of parts", error(400, "Bad batch"))
        replies = []
        for part in message.get_payload():
            line, request = part.get_payload(decode=True).split(b"\n", 1)
            headers = message_from_bytes(request)
            body = headers.get_payload(decode=True)
            name = re.fullmatch("<(.+)>", part["Content-ID"])
            if part.get_content_type() != "application/http" or not name:
                return self.breach("malformed part", error(400, "Bad batch"))
            if int(headers["Content-Length"]) != len(body):
                return self.breach("wrong length", error(400, "Bad batch"))
            method, path, _ = line.decode().split()
            replies.append(
                (name[1], self.run(method, urlsplit(path).path, {}, headers, body, scopes))
            )
        return multipart(reversed(replies))  # Google promises no order.

    def run(self, http_method, path, query, headers, body, scopes):
        if site := re.fullmatch("(/webmasters/v3/sites/)([^/]+)(/searchAnalytics/query)", path):
            path, query = f"{site[1]}{{siteUrl}}{site[3]}", query | {"siteUrl": unquote(site[2])}
        if (http_method, path) not in methods():
            return self.breach(f"no method at {path}", error(404, "Not found"))
        method, schemas = methods()[http_method, path]
        fields = json.loads(body or "{}")
        if not scopes & set(method["scopes"]):
            return self.breach("wrong scope", error(403, "Insufficient scopes"))
        if not query.keys() <= method["parameters"].keys():
            return self.breach("unknown parameter", error(400, "Unknown name"))
        if "request" in method and not (
            headers.get_content_type() == "application/json"
            and fits(fields, method["request"], schemas)
        ):
            return self.breach("request unlike its schema", error(400, "Invalid JSON payload"))
        api, *_, name = method["id"].replace("webmasters", "searchconsole").split(".")
        if api in self.disabled:
            return error(403, f"{api} has not been used in this project.", "SERVICE_DISABLED")
        answer = getattr(self, name)(**fields, **query)
        if answer.status == 200 and not fits(answer.body, method["response"], schemas):
            self.breaches.append("reply unlike its schema")
        return answer

    def holds(self, site, url):
        if not site.startswith("sc-domain:"):
            return url.startswith(site)
        return f".{urlsplit(url).hostname}".endswith(f".{site.removeprefix('sc-domain:')}")

    def publish(self, url, type):
        owned = (site for site, level in self.sites.items() if level == "SITE_OWNER")
        if not any(self.holds(site, url) for site in owned):
            return error(403, "Permission denied. Failed to verify the URL ownership.")
        if len(self.taken) >= self.quota:
            message = "Quota exceeded for limit 'Publish requests per day'."
            return error(429, message, "rateLimitExceeded")
        self.taken.append(url)
        self.notices.append((url, type))
        return Answer(200, {"urlNotificationMetadata": {"url": url}})

    def getMetadata(self, url):
        return error(404, "Requested entity was not found.")

    def list(self):
        sites = [{"siteUrl": site, "permissionLevel": level} for site, level in self.sites.items()]
        return Answer(200, {"siteEntry": sites} if sites else {})

    def query(self, siteUrl, startDate, endDate, dimensions, rowLimit=1000, startRow=0, **more):
        if siteUrl not in self.sites:
            return error(403, "User does not have sufficient permission for site.")
        if startDate != endDate or dimensions != ["PAGE"] or not 1 <= rowLimit <= 25_000:
            return self.breach("a query that is not for one day's pages", error(400, "Bad query"))
        groups = more.get("dimensionFilterGroups", [])
        patterns = [re.compile(one["expression"]) for group in groups for one in group["filters"]]
        rows = [
            {"keys": [url], "clicks": 0, "impressions": count, "ctr": 0, "position": 7.5}
            for url, count in self.shown.get(startDate, {}).items()
            if all(pattern.search(url) for pattern in patterns) and self.holds(siteUrl, url)
        ][:50_000][startRow : startRow + rowLimit]
        return Answer(
            200, {"responseAggregationType": "BY_PAGE"} | ({"rows": rows} if rows else {})
        )

    def inspect(self, inspectionUrl, siteUrl, languageCode=""):
        if siteUrl not in self.sites or not self.holds(siteUrl, inspectionUrl):
            return error(403, "You do not own this site, or the inspected URL is not part of it.")
        if self.inspected[siteUrl] >= self.inspections:
            return error(429, f"Quota exceeded for {siteUrl}.")
        self.inspected[siteUrl] += 1
        unknown = {"verdict": "NEUTRAL", "coverageState": "URL is unknown to Google"}
        result = self.index.get(inspectionUrl, unknown)
        return Answer(200, {"inspectionResult": {"indexStatusResult": result}})
