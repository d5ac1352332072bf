"""The fields of a JSON document, or of one a line, that hold URLs."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from core.errors import Refusal
from imports.files.cells import holds_url

MAX_BYTES = 10 * 2**20  # It is loaded whole.
MAX_NAME_LENGTH = 100

_CONTENT = re.compile(r"\S")


def read(path: Path) -> dict[str, list[str]]:
    """Each such field's strings, in order, by a name such as `data.pages.url`."""
    if path.stat().st_size > MAX_BYTES:
        raise Refusal(f"It is JSON of over {MAX_BYTES >> 20} MB. Save its URLs as TXT or CSV.")
    content = path.read_bytes()
    fields = defaultdict(list)
    try:
        for document in _documents(content.decode(json.detect_encoding(content))):
            for name, text in _strings(document, ""):
                fields[name].append(text)
    except json.JSONDecodeError as error:
        raise Refusal(f"Its JSON is cut off or broken at line {error.lineno:,}.") from None
    except (ValueError, RecursionError):
        raise Refusal("Its JSON is damaged, or nested too deeply.") from None
    return {name: values for name, values in fields.items() if any(map(holds_url, values))}


def _documents(text: str) -> Iterator[object]:
    decoder, end = json.JSONDecoder(), 0
    while start := _CONTENT.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        yield document


def _strings(value: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, name)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings(item, (f"{name}.{key}" if name else key)[-MAX_NAME_LENGTH:])
