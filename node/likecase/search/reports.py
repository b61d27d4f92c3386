"""The search by report text, which spans every kind of case."""

import heapq
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from likecase.cases import Match, Patient, Result, Vote
from likecase.library.generations import Generation
from likecase.library.records import Neighbour
from likecase.search import facets
from likecase.search.index import AnyIndex
from likecase.search.ranking import Found, in_order, one_for_each_patient
from likecase.text.reading import Reading


def search_reports(
    indexes: Iterable[AnyIndex], reading: Reading, asker: Sequence[Patient], k: int, without: Collection[str] = ()
) -> Found:
    """The k cases whose reports are most like a text, by the cosine of their term weights.

    Cases that affirm any finding or diagnosis in `without` are passed over.
    """
    index_of: dict[type, AnyIndex] = {}
    with ExitStack() as stack:
        rankings, generation = [], 0
        for index in indexes:
            cases = stack.enter_context(index.transaction())
            if cases.state.count("with_report"):
                terms, weights = index.models(cases).text.vector(reading)
                lists = Generation(cases).inverted("terms").look_up(terms)
                excluded = facets.having_any(cases, "finding", without) if without else np.zeros(0, bool)
                # Some of the best are the asker's, and some share a patient.
                rankings.append(in_order(cases, partial(lists.best_of_unit_vectors, weights, excluded), 2 * k + 1))
                generation = max(generation, cases.state.generation)
                index_of[cases.schema.case_type] = index
        listed = list(islice(one_for_each_patient(heapq.merge(*rankings, key=lambda pair: -pair[1]), asker), k))
    cause = "no report shares a term with this text" if rankings else "the library is empty of reports"
    notes = () if listed else (f"No similar reports: {cause}.",)
    if listed and not (reading.findings or reading.diagnoses):
        notes = ("The text affirms no finding that the terminology knows, so the likeness rests on other things.",)
    result = Result(vote=Vote(), matches=tuple(_match(index_of[type(n.record.case)], n) for n in listed))
    return Found(result, tuple(n.record.case.id for n in listed), generation, notes)


def _match(index: AnyIndex, neighbour: Neighbour[Any]) -> Match:
    """A case as its kind shows it, with what its report affirms."""
    terms = index.terms(neighbour.record)
    return replace(index.match(neighbour), findings=terms.findings, diagnoses=terms.diagnoses, reported=True)
