"""Filtering cases by what is known of them, through an inverted file like any other."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.library.generations import Generation
from likecase.library.segments import Floats, Numbers, Postings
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


def counts(
    cases: CaseTransaction[Any], values: Mapping[str, Sequence[str]], wanted: Mapping[str, str]
) -> dict[str, dict[str, int]]:
    """For each facet and each of its values that occurs, how many cases have it and pass the other facets' filters."""
    file, found = Generation(cases).inverted("facets"), {}
    for facet, names in values.items():
        lists = file.look_up(_numbers((facet, name) for name in names))
        others = {other: value for other, value in wanted.items() if other != facet}
        lengths = lists.lengths_among(_held(cases, others.items()) == len(others)) if others else lists.lengths()
        found[facet] = {name: length for name, length in zip(names, lengths.tolist(), strict=True) if length}
    return found


def select(cases: CaseTransaction[Any], wanted: Mapping[str, str]) -> NDArray[np.intp]:
    """The numbers of the cases that have every wanted value, rising."""
    return np.flatnonzero(_held(cases, wanted.items() or [_ANY]) == max(len(wanted), 1))


def having_any(cases: CaseTransaction[Any], facet: str, values: Iterable[str]) -> NDArray[np.bool_]:
    """For every case number, whether the case has any of these values of a facet."""
    return _held(cases, ((facet, value) for value in values)) > 0


def _held(cases: CaseTransaction[Any], pairs: Iterable[tuple[str, str]]) -> Floats:
    """For every case number, how many of these facets and values the case has."""
    terms = _numbers(pairs)
    lists = Generation(cases).inverted("facets").look_up(terms)
    return lists.scores(np.ones(len(terms), np.float32), cases.state.next_number)
