"""What a client sent, as a shape takes it, or a refusal that names the first field at fault."""

from collections.abc import Mapping
from typing import Any

from rest_framework.serializers import ValidationError

from core.api.serializers import for_input, taken
from core.api.shapes import Document, EmailAddress, Field, Shape, is_shape
from core.errors import Refusal

# For a field that states no length, which is a number, a date, a switch or a choice.
MAX_WORD_LENGTH = 100


def read(
    shape: type[Shape], sent: Mapping[str, Any], *, changing: bool = False, strict: bool = False
) -> dict[str, Any]:
    """`strict` refuses unknown fields. A change always does, or they would look changed."""
    fields = {field.name: field for field in taken(shape, changing)}
    if (strict or changing) and (unknown := next((n for n in sent if n not in fields), None)):
        raise Refusal(f"Only these can be changed here: {', '.join(fields)}.", field=unknown[:100])
    for name, field in fields.items():
        if excess := _excess(field, sent.get(name)):
            raise Refusal(f"{name}: {excess}", field=name)
    try:
        values = dict(for_input(shape, changing)().run_validation(sent))
    except ValidationError as error:
        problems: Any = error.detail
        name, problem = next(iter(problems.items()))
        while not isinstance(problem, str):
            problem = next(filter(None, problem.values() if isinstance(problem, dict) else problem))
        raise Refusal(f"{name}: {problem}", field=name) from None
    return {
        name: parse(value) if (parse := fields[name].parse) else value
        for name, value in values.items()
    }


def read_query(shape: type[Shape], query: Mapping[str, Any]) -> dict[str, Any]:
    """An empty parameter is as good as none."""
    values = read(shape, {name: value for name, value in query.items() if value})
    return {name: value for name, value in values.items() if value is not None}


def _excess(field: Field, value: object) -> str | None:
    """Lengths come first: DRF validates every item, and reports on each, before it counts."""
    if not field.many:
        return _excess_of_one(field, value, field.max)
    if not isinstance(value, list):
        return None if value is None else "It must be an array."
    if len(value) > (limit := field.max or MAX_WORD_LENGTH):
        return f"It can have at most {limit:,} items; this has {len(value):,}."
    return next(filter(None, (_excess_of_one(field, item, field.each) for item in value)), None)


def _excess_of_one(field: Field, value: object, most: int | None) -> str | None:
    if is_shape(field.type):
        if not isinstance(value, dict):
            return None if value is None and not field.many else "It must be an object."
        inner = (_excess(child, value.get(child.name)) for child in taken(field.type))
        return next(filter(None, inner), None)
    is_text = field.type in (str, EmailAddress, Document) and not field.choices
    limit = most if is_text and most else MAX_WORD_LENGTH
    if isinstance(value, str) and len(value) > limit and len(value.strip()) > limit:
        return f"It can have at most {limit:,} characters."
    if isinstance(value, list if field.type is Document else list | dict):
        return "It must be a single value, such as a number or text."
    return None
