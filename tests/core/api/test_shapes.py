from datetime import date
from enum import IntEnum
from types import SimpleNamespace

import pytest
from django import forms

from core.api import inputs
from core.api.serializers import for_answer, for_input
from core.api.shapes import Credits, Id, Shape, given, like, shown
from core.errors import Refusal
from core.forms import asked


class Colour(IntEnum):
    RED = 1
    BLUE = 2


class Author(Shape):
    name: str = given(max=5, required=True)


class Note(Shape):
    id: int
    text: str = given(max=10, required=True, fixed=True)
    cost: Credits = given(source="order.price")
    colour: Colour = given()
    error: str | None
    authors: list[Author] = given(max=2)
    editor: Author | None
    tags: list[str] = shown(sparse=True)
    length: int = shown(source=lambda note: len(note.text), when=lambda note: note.id > 1)
    password: str = given(max=10, is_shown=False)


def note(**changes):
    values = {"id": 1, "text": "Hello", "colour": 2, "error": "", "editor": None, "tags": []}
    values |= {"order": SimpleNamespace(price=1250), "authors": [SimpleNamespace(name="Ash")]}
    return SimpleNamespace(**values | changes)


def test_a_row_is_shown_as_declared():
    assert Note.show(note()) == {
        "id": 1,
        "text": "Hello",
        "cost": 12.5,
        "colour": "BLUE",
        "error": None,
        "authors": [{"name": "Ash"}],
        "editor": None,
    }


def test_fields_that_are_left_out_appear_when_they_apply():
    found = Note.show(note(id=2, tags=["new"], editor=SimpleNamespace(name="Oak")))

    assert (found["tags"], found["length"], found["editor"]) == (["new"], 5, {"name": "Oak"})
    assert Note.show_all([note()]) == [Note.show(note())]
    assert Author.show_all(note().authors) == [{"name": "Ash"}]


def test_the_document_requires_just_what_is_always_shown():
    described = for_answer(Note)().fields

    assert [name for name in described if described[name].required] == list(Note.show(note()))
    assert for_input(Note, False).__name__ == "NewNoteSerializer"
    assert for_input(Note, True).__name__ == "NoteChangeSerializer"
    assert for_answer(Author) is for_input(Author, False), "Two components would share a name"


def test_input_is_read_into_stored_values():
    sent = {"id": 9, "text": " Hi ", "cost": "0.07", "colour": "red", "password": "secret"}

    assert inputs.read(Note, sent) == {
        "text": "Hi",
        "cost": 7,
        "colour": Colour.RED,
        "password": "secret",
    }


@pytest.mark.parametrize(
    ("sent", "changing", "field", "words"),
    [
        ({}, False, "text", "required"),
        ({"text": "x" * 11}, False, "text", "at most 10 characters"),
        ({"text": "Hi"}, True, "text", "Only these can be changed here: cost, colour"),
        ({"cost": -1}, True, "cost", "cannot be negative"),
        ({"cost": True}, True, "cost", "not an amount"),
        ({"colour": "green"}, True, "colour", "one of RED, BLUE"),
        ({"authors": [{}] * 3}, True, "authors", "at most 2 items"),
        ({"authors": [{"name": "Hawthorn"}]}, True, "authors", "at most 5 characters"),
        ({"authors": ["Ash"]}, True, "authors", "must be an object"),
    ],
)
def test_a_refusal_names_the_field(sent, changing, field, words):
    with pytest.raises(Refusal, match=words) as caught:
        inputs.read(Note, sent, changing=changing)

    assert caught.value.details == {"field": field}


def test_an_empty_filter_is_none_and_a_borrowed_one_keeps_its_limit():
    class Filter(Shape):
        author_id: Id = given()
        since: date = given()
        text: str = like(Note.text, required=False)

    query = {"author_id": "", "since": "2027-03-01"}

    assert inputs.read_query(Filter, query) == {"since": date(2027, 3, 1)}
    with pytest.raises(Refusal, match="at most 10"):
        inputs.read_query(Filter, {"text": "x" * 11})


def test_a_form_has_the_limits_and_the_credits_of_the_api():
    class NoteForm(forms.Form):
        text = asked(Note.text)
        cost = asked(Note.cost)

    form = NoteForm({"text": "Hi", "cost": "12.5"}, initial={"text": "Hi", "cost": 1250})

    assert form.is_valid()
    assert form.cleaned_data == inputs.read(Note, {"text": "Hi", "cost": 12.5})
    assert not form.has_changed()
    assert 'value="12.50"' in str(NoteForm(initial={"cost": 1250})["cost"])
    assert set(NoteForm({"text": "x" * 11, "cost": "-1"}).errors) == {"text", "cost"}
