"""One declaration of a resource, for its JSON, input, OpenAPI schema, columns, filters and forms.

    class Note(Shape):
        id: int
        text: str = given("What it says.", max=200, required=True)
        cost: Credits = shown(source="price")

`Note.show(row)` is the JSON of any object with those attributes.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from operator import attrgetter
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, ClassVar, Union, get_args, get_origin

from core.money import as_number

Json = dict[str, Any]
MAX_ID = 2**63 - 1


@dataclass(frozen=True)
class Field:
    meaning: str = ""
    # These come from the annotation. `type` is the value's in JSON, or each item's if `many`.
    name: str = ""
    type: Any = None
    many: bool = False
    null: bool = False  # Empty text is then shown as null too.
    choices: Sequence[str] = ()
    # Showing.
    is_shown: bool = True
    source: str | Callable[[Any], Any] = ""  # An attribute's path, or a function of the row.
    spell: Callable[[Any], Any] | Mapping[Any, Any] | None = None  # From stored value to JSON.
    ready: bool = False  # The source is JSON already.
    sparse: bool = False  # Left out when empty.
    when: Callable[[Any], Any] | None = None  # Left out unless this holds of the row.
    # Taking. `min` and `max` bound a number, a text's length or a list's; `each`, its items'.
    is_given: bool = False
    required: bool = False
    fixed: bool = False  # It cannot be changed afterwards.
    default: Any = None
    blank: bool = False
    trim: bool = True
    any_case: bool = True  # Of a choice.
    min: int | None = None
    max: int | None = None
    each: int | None = None
    parse: Callable[[Any], Any] | None = None  # From the JSON to the stored value; may refuse.
    lookup: str | Callable[[Any], Any] = ""  # As a filter: the ORM's lookup, or a value's `Q`.


def shown(meaning: str = "", **options: Any) -> Any:
    """A field that clients only read. A bare annotation is one too."""
    return {"meaning": meaning, **options}


def given(meaning: str = "", **options: Any) -> Any:
    """A field that clients also send. It is optional unless `required`."""
    return shown(meaning, is_given=True, **options)


def like(field: Any, **changes: Any) -> Any:
    """A field of another shape, with its type and limits."""
    return {option: value for option, value in vars(field).items() if option != "name"} | changes


class Kind:
    """In `Annotated`, the options that every field of a type shares."""

    def __init__(self, **options: Any) -> None:
        self.options = options


class Amount:
    """The JSON type of credits: a number with up to two decimals."""


class EmailAddress:
    """The JSON type of text that must be an email address."""


class Document:
    """The JSON type of text that may also be sent as the object that it spells."""


Credits = Annotated[int, Kind(type=Amount, spell=as_number, min=0)]
Id = Annotated[int, Kind(min=1, max=MAX_ID)]
Email = Annotated[str, Kind(type=EmailAddress, max=254)]


class Shape:
    """`details` names the fuller shape that `include=details` shows in this one's place.

    `order` lists the fields, where an export's columns differ from the order of declaration.
    """

    FIELDS: ClassVar[Mapping[str, Field]] = {}
    DETAILS: ClassVar["type[Shape] | None"] = None
    show: ClassVar[Callable[[Any], Json]]
    show_all: ClassVar[Callable[[Iterable[Any]], list[Json]]]  # Spares a call for each row.

    def __init_subclass__(cls, details: "type[Shape] | None" = None, order: str = "") -> None:
        fields: dict[str, Field] = {}
        for base in cls.__bases__:
            fields |= getattr(base, "FIELDS", {})
        for name, annotation in inspect.get_annotations(cls).items():
            fields[name] = Field(name=name, **_typed(annotation) | vars(cls).get(name, {}))
            setattr(cls, name, fields[name])
        cls.FIELDS = {name: fields[name] for name in order.split()} | fields
        cls.DETAILS = details
        cls.show, cls.show_all = map(staticmethod, _compiled(cls.__name__, cls.FIELDS.values()))

    @classmethod
    def of(cls, /, **values: Any) -> Json:
        """For an answer that no one object holds."""
        return cls.show(SimpleNamespace(**values))


def shape_of(name: str, **fields: Any) -> type[Shape]:
    """A shape from annotations, or from fields of other shapes."""
    options = {n: like(field) for n, field in fields.items() if isinstance(field, Field)}
    return type(name, (Shape,), {"__annotations__": fields, **options})


def is_shape(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Shape)


def _typed(annotation: Any) -> dict[str, Any]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _typed(parts[0]) | dict(parts[1].options)
    if origin in (Union, UnionType):
        (kind,) = set(parts) - {NoneType}
        return _typed(kind) | {"null": True}
    if origin is list:
        return _typed(parts[0]) | {"many": True, "min": None, "max": None}
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        if not issubclass(annotation, int):
            return {"type": str, "choices": [member.value for member in annotation]}
        names = {member.value: member.name for member in annotation}
        ways = {"spell": names, "parse": annotation.__getitem__}
        return {"type": str, "choices": list(names.values()), **ways}
    return {"type": annotation}


def _unless_none(spell: Callable[[Any], Any], value: Any) -> Any:
    return None if value is None else spell(value)


def _compiled(shape: str, fields: Iterable[Field]) -> tuple[Any, Any]:
    """Written out as one dictionary display, since a loop over the fields is slower.

    Only declarations reach this text, never a request.
    """
    scope: dict[str, Any] = {}

    def named(thing: Any) -> str:
        scope[name := f"f{len(scope)}"] = thing
        return name

    def call(function: Callable[[Any], Any], argument: str) -> str:
        return f"{named(function)}({argument})"

    def value(field: Field) -> str:
        source = field.source or field.name
        text = call(source, "row") if callable(source) else f"row.{source}"
        if field.ready:
            return text
        spell = field.spell or (field.type.show if is_shape(field.type) else None)
        if spell is as_number and not (field.null or field.many):
            return f"{text} / 100"  # The call alone is a tenth of a submission's cost.
        if isinstance(spell, Mapping):
            if not (field.null or field.many):
                return f"{named(spell)}[{text}]"
            spell = spell.__getitem__
        if spell is None:
            return f"({text} or None)" if field.null and field.type is str else text
        if field.many and not field.spell:
            return f"[{call(spell, 'item')} for item in {text}]"
        if field.null or field.sparse:
            return call(partial(_unless_none, spell), text)
        return call(spell, text)

    always, sometimes = [], []
    for field in filter(attrgetter("is_shown"), fields):
        key = repr(field.name)
        if field.when:
            sometimes.append(f"if {call(field.when, 'row')}: json[{key}] = {value(field)}")
        elif field.sparse:
            sometimes.append(f"if found := {value(field)}: json[{key}] = found")
        else:
            always.append(f"{key}: {value(field)}")
    display = f"{{{', '.join(always)}}}"
    one = "\n ".join(["def show(row):", f"json = {display}", *sometimes, "return json"])
    many = f"def show_all(rows): return [{'show(row)' if sometimes else display} for row in rows]"
    exec(compile(f"{one}\n{many}", f"<shape {shape}>", "exec"), scope)
    return scope["show"], scope["show_all"]
