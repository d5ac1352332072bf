"""Shapes as DRF's serializers, which validate input and which drf-spectacular describes."""

from collections.abc import Callable, Iterable
from datetime import date, datetime
from functools import cache
from typing import Any, TypeVar, cast, get_args, get_origin

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from core.api.shapes import MAX_ID, Amount, Document, EmailAddress, Field, Shape, is_shape
from core.errors import Refusal
from core.money import read_credits

Serializer = type[serializers.Serializer[Any]]
Builder = TypeVar("Builder", bound=Callable[..., Serializer])

_PLAIN: dict[Any, Any] = {
    bool: serializers.BooleanField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    str: serializers.CharField,
    date: serializers.DateField,
    datetime: serializers.DateTimeField,
    bytes: serializers.FileField,
    Amount: serializers.FloatField,
    EmailAddress: serializers.CharField,
}


@extend_schema_field({"type": "number"})
class _Credits(serializers.Field[int, Any, float, Any]):
    def __init__(self, *, signed: bool, **options: Any) -> None:
        super().__init__(**options)
        self.signed = signed

    def to_internal_value(self, data: Any) -> int:
        try:
            return read_credits(data, signed=self.signed)
        except Refusal as refusal:
            raise serializers.ValidationError(refusal.message) from None


class _Word(serializers.ChoiceField):
    """One of the choices, in any letter case."""

    def to_internal_value(self, data: Any) -> Any:
        for choice in self.choices:
            if choice.casefold() == str(data).strip().casefold():
                return choice
        raise serializers.ValidationError(f"It must be one of {', '.join(self.choices)}.")


class _AsSent(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> Any:
        return data


def _once(build: Builder) -> Builder:
    """Each component of the document must be one class. The cast keeps the signature."""
    return cast(Builder, cache(build))


@_once
def for_answer(shape: type[Shape]) -> Serializer:
    if all(field.is_given for field in shape.FIELDS.values()):
        return for_input(shape, False)
    fields = {f.name: _shown(f) for f in shape.FIELDS.values() if f.is_shown}
    for field in shape.DETAILS.FIELDS.values() if shape.DETAILS else ():
        fields.setdefault(field.name, _shown(field, is_detail=True))
    return _serializer(shape.__name__, fields)


@_once
def for_input(shape: type[Shape], changing: bool, /) -> Serializer:
    """A resource's input is named `NewNote` or `NoteChange`. A shape that is all input is not."""
    name = shape.__name__
    if not all(field.is_given for field in shape.FIELDS.values()):
        name = f"{name}Change" if changing else f"New{name}"
    return _serializer(name, {f.name: _taken(f, changing) for f in taken(shape, changing)})


def taken(shape: type[Shape], changing: bool = False) -> Iterable[Field]:
    return [f for f in shape.FIELDS.values() if f.is_given and not (changing and f.fixed)]


def _serializer(name: str, fields: dict[str, Any]) -> Serializer:
    return type(f"{name}Serializer", (serializers.Serializer,), fields)


def _shown(field: Field, is_detail: bool = False) -> Any:
    meaning = f"{field.meaning} With `include=details`." if is_detail else field.meaning
    options: dict[str, Any] = {
        "help_text": meaning.strip() or None,
        "allow_null": field.null,
        "required": not (is_detail or field.sparse or field.when),
    }
    if field.default is not None:
        options |= {"default": field.default, "required": False}
    if is_shape(field.type):
        return for_answer(field.type)(many=field.many, **options)
    own = {} if field.many else options
    if field.choices:
        one: Any = serializers.ChoiceField(field.choices, **own)
    elif get_origin(field.type) is dict:
        child = _PLAIN.get(get_args(field.type)[1])
        one = serializers.DictField(**own, **({"child": child()} if child else {}))
    elif field.max == MAX_ID:
        one = serializers.IntegerField(min_value=1, max_value=MAX_ID, **own)
    else:
        one = _PLAIN[field.type](**own)
    return serializers.ListField(child=one, **options) if field.many else one


def _taken(field: Field, changing: bool) -> Any:
    options: dict[str, Any] = {"help_text": field.meaning or None, "allow_null": field.null}
    if field.default is None or changing:
        options["required"] = field.required and not changing
    else:
        options["default"] = field.default
    if not field.many:
        return _one(field, field.min, field.max, **options)
    child = _one(field, 1 if field.type is int else None, field.each)
    return serializers.ListField(child=child, min_length=field.min, max_length=field.max, **options)


def _one(field: Field, least: int | None, most: int | None, **options: Any) -> Any:
    kind = field.type
    if is_shape(kind):
        return for_input(kind, False)(**options)
    if field.choices:
        return (_Word if field.any_case else serializers.ChoiceField)(field.choices, **options)
    if kind is Amount:
        return _Credits(signed=least is None, **options)
    if kind is Document:
        schema = {"type": ["string", "object"], "maxLength": most}
        return extend_schema_field(schema)(type("Document", (_AsSent,), {}))(**options)
    if kind in (int, float):
        options |= {"min_value": least, "max_value": most}
    elif kind in (str, EmailAddress):
        options |= {"max_length": most, "allow_blank": field.blank, "trim_whitespace": field.trim}
    return (serializers.EmailField if kind is EmailAddress else _PLAIN[kind])(**options)
