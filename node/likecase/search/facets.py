"""Filtering cases by what is known of them, through an inverted file like any other."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Case, Region
from likecase.library.generations import Generation
from likecase.library.segments import Numbers, Postings
from likecase.library.shelf import Shelf, Terms
from likecase.text.reading import Reader
from likecase.text.weighting import term_numbers

_ANY = ("", "")
"""Every case is posted under this."""


def _numbers(pairs: Iterable[tuple[str, str]]) -> Numbers:
    return term_numbers(f"{facet}:{value}" for facet, value in pairs)


def postings(case: Case, known: Terms) -> Postings:
    values: dict[str, Iterable[str]] = {
        "label": [case.label] if isinstance(case, Region) else [],
        "pathology": [case.as_shown.pathology] if isinstance(case, Region) else [],
        "shape": known.shape.split(", "),
        "margin": known.margins.split(", "),
        "finding": [*known.findings, *known.diagnoses],
    }
    terms = np.unique(_numbers([_ANY, *((facet, value) for facet in values for value in values[facet] if value)]))
    return Postings(terms, np.ones(len(terms), np.float32))


def counts(shelf: Shelf[Any], reader: Reader) -> dict[str, dict[str, int]]:
    """For each facet, how many cases have each value that occurs."""
    values = {
        "label": ["mass", "normal"],
        "pathology": ["malignant", "benign"],
        "shape": sorted(reader.terminology.lists["shapes"]),
        "margin": sorted(reader.terminology.lists["margins"]),
        "finding": sorted(reader.terminology.kinds, key=str.casefold),
    }
    index, found = Generation(shelf).index("facets"), {}
    for facet, names in values.items():
        lengths = index.look_up(_numbers((facet, name) for name in names)).lengths().tolist()
        found[facet] = {name: length for name, length in zip(names, lengths, strict=True) if length}
    return found


def select(shelf: Shelf[Any], wanted: Mapping[str, str]) -> NDArray[np.intp]:
    """The numbers of the cases that have every wanted value, rising."""
    terms = _numbers(wanted.items() or [_ANY])
    lists = Generation(shelf).index("facets").look_up(terms)
    return np.flatnonzero(lists.scores(np.ones(len(terms), np.float32), shelf.state.next_number) == len(terms))
