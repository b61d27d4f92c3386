"""Turns a table's words for a mass's shape and margins into the terminology's names."""

from typing import Literal

from likecase.text.parsing.assertion import State
from likecase.text.reading import Reader


def shape_terms(reader: Reader, text: str) -> str:
    """Names the shapes in a cell such as "irregular-architectural_distortion"."""
    return _named(reader, "shapes", text)


def margin_terms(reader: Reader, text: str) -> str:
    """Names the margins in a cell such as "ill_defined-spiculated"."""
    return _named(reader, "margins", text)


def _named(reader: Reader, kind: Literal["shapes", "margins"], text: str) -> str:
    names = (name for clause in reader.clauses(text) for name, state, _ in clause.mentions if state == State.AFFIRMED)
    return ", ".join(name for name in dict.fromkeys(names) if name in reader.terminology.lists[kind])
