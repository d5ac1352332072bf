"""The OpenAPI document, rearranged for reading."""

import json
import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

Schema = dict[str, Any]

FIRST_SECTIONS = ["Submissions", "Batches", "Account"]
MAX_DEPTH = 5
JSON = "application/json"
SAMPLES: dict[str, Any] = {
    "date-time": "2027-03-01T09:30:00Z",
    "date": "2027-03-01",
    "boolean": True,
    "integer": 1,
    "number": 1.0,
}
# drf-spectacular lists an enum's values in its description too.
_ENUM_LINES = re.compile(r"^\* `.*$", re.MULTILINE)


class Document:
    def __init__(self, source: Schema, origin: str) -> None:
        self.source, self.origin = source, origin

    def sections(self) -> dict[str, list[dict[str, Any]]]:
        found: dict[str, list[dict[str, Any]]] = {name: [] for name in FIRST_SECTIONS}
        for path, methods in self.source["paths"].items():
            for method, operation in methods.items():
                section = found.setdefault(operation["tags"][0], [])
                section.append(self._operation(method.upper(), path, operation))
        for event, methods in self.source["webhooks"].items():
            call = methods["post"]
            body = self._sample(call["requestBody"]["content"][JSON]["schema"])
            shown = {"curl": "", "sample": json.dumps(body, indent=2)}
            found.setdefault(call["tags"][0], []).append(
                self._operation("POST", event, call) | shown
            )
        return found

    def _operation(self, method: str, path: str, operation: Schema) -> dict[str, Any]:
        bodies = operation.get("requestBody", {}).get("content", {})
        answers = sorted(operation["responses"].items())
        success = answers[0][1].get("content", {})
        body, result = (content.get(JSON, {}).get("schema") for content in (bodies, success))
        return {
            "id": operation["operationId"],
            "method": method,
            "path": path,
            "summary": operation.get("summary", path),
            "description": operation.get("description", ""),
            "parameters": [
                self._field(one["name"], one["schema"] | one, one.get("required"))
                | {"place": one["in"]}
                for one in operation.get("parameters", [])
            ],
            "body": list(self._fields(body)) if body else [],
            "curl": self._curl(method, path, operation, bodies),
            "result": list(self._fields(result)) if result else [],
            "sample": json.dumps(self._sample(result), indent=2) if result else "",
            "formats": [media for media in success if media != JSON],
            "answers": [
                (status, answer.get("description") or HTTPStatus(int(status)).phrase)
                for status, answer in answers
            ],
        }

    def _resolve(self, schema: Schema) -> Schema:
        if options := schema.get("allOf") or schema.get("oneOf") or schema.get("anyOf"):
            return self._resolve(options[0]) | {"description": schema.get("description", "")}
        if "$ref" in schema:
            return self._resolve(
                self.source["components"]["schemas"][schema["$ref"].split("/")[-1]]
            )
        return schema

    def _field(self, name: str, schema: Schema, required: object) -> dict[str, Any]:
        kinds = _types(schema)
        if "items" in schema:
            kinds[0] = f"array of {_types(self._resolve(schema['items']))[0]}"
        elif schema.get("format") in SAMPLES:
            kinds[0] = schema["format"]
        return {
            "name": name,
            "type": " or ".join(kinds),
            "required": bool(required),
            "description": _ENUM_LINES.sub("", schema.get("description", "")).strip(),
            "choices": [choice for choice in schema.get("enum", []) if choice not in (None, "")],
        }

    def _fields(self, schema: Schema, prefix: str = "") -> Iterator[dict[str, Any]]:
        schema = self._resolve(schema)
        if "items" in schema:
            yield from self._fields(schema["items"], f"{prefix.removesuffix('.')}[].")
        members = schema.get("properties", {}).items()
        for name, member in sorted(members, key=lambda m: m[0] not in schema.get("required", [])):
            yield self._field(
                prefix + name, self._resolve(member), name in schema.get("required", [])
            )
            if prefix.count(".") < MAX_DEPTH:
                yield from self._fields(member, f"{prefix}{name}.")

    def _sample(self, schema: Schema, name: str = "", depth: int = 0) -> Any:
        """The smallest value of this shape: optional members are left out."""
        schema = self._resolve(schema)
        kind = _types(schema)[0]
        if "enum" in schema:
            return schema["enum"][0]
        if kind == "array":
            return [self._sample(schema.get("items", {}), name, depth + 1)]
        if kind == "object":
            members = schema.get("properties", {}) if depth < MAX_DEPTH else {}
            return {
                key: self._sample(member, key, depth + 1)
                for key, member in members.items()
                if key in schema.get("required", [])
            }
        text = "https://example.com/page" if "url" in name else "text"
        return SAMPLES.get(schema.get("format", ""), SAMPLES.get(kind, text))

    def _curl(self, method: str, path: str, operation: Schema, bodies: Schema) -> str:
        verb = "" if method == "GET" else f"-X {method} "
        lines = [f"curl {verb}{self.origin}{path}", '-H "Authorization: Bearer $API_KEY"']
        lines += [
            f'-H "{one["name"]}: $(uuidgen)"'
            for one in operation.get("parameters", [])
            if one["in"] == "header" and one.get("required")
        ]
        if JSON in bodies:
            sample = json.dumps(self._sample(bodies[JSON]["schema"]))
            lines += [f'-H "Content-Type: {JSON}"', f"-d '{sample}'"]
        elif bodies:
            lines.append("--data-binary @FILE")
        return " \\\n  ".join(lines)


def _types(schema: Schema) -> list[str]:
    kind = schema.get("type", "any")
    return [kind] if isinstance(kind, str) else list(kind)
