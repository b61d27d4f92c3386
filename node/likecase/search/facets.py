"""Filtering cases by what is known of them, through an inverted file like any other."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.library.generations import Generation
from likecase.library.segments import Numbers, Postings
from likecase.library.transaction import CaseTransaction
from likecase.text.weighting import term_numbers

_ANY = ("", "")
"""The facet and value that every case is posted under."""


def _numbers(pairs: Iterable[tuple[str, str]]) -> Numbers:
    return term_numbers(f"{facet}:{value}" for facet, value in pairs)


def postings(values: Mapping[str, Iterable[str]]) -> Postings:
    """The postings of a case with these values of each facet."""
    terms = np.unique(_numbers([_ANY, *((facet, value) for facet in values for value in values[facet] if value)]))
    return Postings(terms, np.ones(len(terms), np.float32))


def counts(cases: CaseTransaction[Any], values: Mapping[str, Sequence[str]]) -> dict[str, dict[str, int]]:
    """For each facet, how many cases have each of its values that occurs."""
    file, found = Generation(cases).inverted("facets"), {}
    for facet, names in values.items():
        lengths = file.look_up(_numbers((facet, name) for name in names)).lengths().tolist()
        found[facet] = {name: length for name, length in zip(names, lengths, strict=True) if length}
    return found


def select(cases: CaseTransaction[Any], wanted: Mapping[str, str]) -> NDArray[np.intp]:
    """The numbers of the cases that have every wanted value, rising."""
    terms = _numbers(wanted.items() or [_ANY])
    lists = Generation(cases).inverted("facets").look_up(terms)
    return np.flatnonzero(lists.scores(np.ones(len(terms), np.float32), cases.state.next_number) == len(terms))
