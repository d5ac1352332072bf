"""What a program that relied on the recording would find changed. Additions are no change."""

import json
from fnmatch import fnmatchcase
from pathlib import Path

ANSWERS, DOCUMENT = (Path(__file__).with_name(name) for name in ("answers.json", "openapi.json"))
MISSING = "<missing>"
_PROSE = {"description", "summary", "tags", "x-spec-enum-id"}
_UPPER = ("maxLength", "maxItems", "maximum")
_LOWER = ("minLength", "minItems", "minimum")


def recorded():
    return json.loads(DOCUMENT.read_text()), json.loads(ANSWERS.read_text())


def record(document, answers):
    """With a line for each step, path and component, so that a diff names what changed."""
    DOCUMENT.write_text(_lines(_without_prose(document), 3) + "\n")
    ANSWERS.write_text(_lines(answers, 1) + "\n")


def _lines(value, depth):
    if not depth or not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    items = (f"{json.dumps(key)}: {_lines(item, depth - 1)}" for key, item in value.items())
    return "{\n" + ",\n".join(items) + "\n}"


def _without_prose(value):
    if isinstance(value, list):
        return list(map(_without_prose, value))
    if not isinstance(value, dict):
        return value
    return {
        key: _without_prose(item)
        for key, item in value.items()
        if key not in _PROSE or isinstance(item, dict)  # A field can be called `description`.
    }


def differences(before, after):
    """Both are a document and answers. Returns what changed, by where."""
    found = dict(_changes(before[1], after[1], ""))
    old, new = _operations(before[0]), _operations(after[0])
    for name, operation in old.items():
        found |= _broken_promises(operation, new.get(name, MISSING), f"OpenAPI {name}", False)
    return found


def unlisted(found, allowed):
    return {
        where: change
        for where, change in found.items()
        if not any(fnmatchcase(where, pattern) for pattern in allowed)
    }


def _changes(old, new, where):
    if isinstance(old, dict) and isinstance(new, dict):
        for key, item in old.items():
            yield from _changes(item, new.get(key, MISSING), f"{where} {key}".strip())
    elif isinstance(old, list) and isinstance(new, list) and where.endswith(" body columns"):
        if new[: len(old)] != old:  # A program may read a file's columns by position.
            yield where, (old, new)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, pair in enumerate(zip(old, new, strict=True)):
            yield from _changes(*pair, f"{where} {position}")
    elif old != new or type(old) is not type(new):  # 150.0 is not to become 150.
        yield where, (old, new)


def _operations(document):
    """With references followed, since a component's name is no promise."""

    def resolved(value):
        if isinstance(value, list):
            return list(map(resolved, value))
        if not isinstance(value, dict):
            return value
        plain = {key: resolved(item) for key, item in value.items() if key != "$ref"}
        if "$ref" in value:
            _, _, kind, name = value["$ref"].split("/")
            plain |= resolved(document["components"][kind][name])
        if len(plain.get("allOf", ())) == 1:
            plain |= plain.pop("allOf")[0]
        return plain

    found = {}
    for path, methods in (document["paths"] | document["webhooks"]).items():
        for method, operation in _without_prose(resolved(methods)).items():
            given = operation.pop("parameters", [])
            sent = {
                "properties": {one["name"]: one["schema"] | {"in": one["in"]} for one in given},
                "required": [one["name"] for one in given if one.get("required")],
            }
            if path in document["webhooks"]:
                operation["event"] = operation.pop("requestBody")
            operation["request"] = {"parameters": sent, "body": operation.pop("requestBody", {})}
            found[f"{method.upper()} {path}"] = operation
    return found


def _broken_promises(old, new, where, in_request):
    """A request may be taken more widely than before, and an answer may hold more."""
    if isinstance(old, list) and isinstance(new, list) and where.endswith("Of"):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {} if old == new else {where: (old, new)}
    found = {}
    is_schema = not where.endswith(" properties")
    demands = [*_UPPER, *_LOWER, "pattern", "enum", "required"] if is_schema else []
    for key in [*old, *(demands if in_request else [])]:
        was, now = old.get(key, MISSING), new.get(key, MISSING)
        if key not in demands:
            found |= _broken_promises(was, now, f"{where} {key}", in_request or key == "request")
        elif was != now and not _still_holds(key, was, now, in_request):
            found[f"{where} {key}"] = (was, now)
    return found


def _still_holds(key, was, now, in_request):
    if now is MISSING:
        return in_request or key != "required"
    if was is MISSING:
        return False
    if key == "required" and in_request:
        return isinstance(now, list) and set(now) <= set(was)
    if key in ("required", "enum"):
        return isinstance(now, list) and set(was) <= set(now)
    return now > was if key in _UPPER else key in _LOWER and now < was
