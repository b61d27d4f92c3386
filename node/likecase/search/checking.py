"""Checks that one kind's cases, lookups, postings and vectors agree, and repairs what can be derived."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from typing import Any

import msgspec
import numpy as np

from likecase.library.generations import Generation
from likecase.library.segments import Postings, Segment
from likecase.library.transaction import CaseTransaction
from likecase.search.fitting import sample
from likecase.search.index import AnyIndex
from likecase.search.prepared import PreparedCase

RECOMPUTED = 100
"""How many cases have their entries made again from their pixels and reports, for comparison."""


def find_faults(index: AnyIndex) -> list[str]:
    """A line for each way in which the stored data disagree."""
    with index.transaction() as cases:
        if unsound := _unsound(cases):
            return [f"{len(unsound)} cases cannot be read or lack their pixels"]
        faults = list(_record_faults(cases))
        try:
            return [*faults, *_index_faults(index, cases)]
        except Exception as error:  # Damaged bytes may raise anything.
            return [*faults, f"the indexes or models cannot be read ({type(error).__name__})"]


def repair(cases: CaseTransaction[Any]) -> int:
    """Delete what cannot be read, and make the lookups and counts anew. Returns how many cases are lost."""
    for key in _unsound(cases):
        cases.tables["records"].delete(key)
    for key in cases.tables["material"].keys_under():
        if cases.tables["records"].get(key) is None:
            cases.tables["material"].delete(key)
    lookup = cases.tables["lookup"]
    for key in lookup.keys_under():
        lookup.delete(key)
    for record in cases.records():
        for key in cases.lookup_keys(record):
            lookup.put(key, b"")
    counted = cases.state.count()
    cases.update_state(counts=cases.recount())
    _drop_unreadable_segments(cases)
    return max(counted - cases.state.count(), 0)


def _unsound(cases: CaseTransaction[Any]) -> list[bytes]:
    """The keys of the cases that cannot be decoded or have lost their pixels."""
    keys = []
    for key, _ in cases.tables["records"].scan():
        try:
            if cases.record(int.from_bytes(key, "big")).source and not cases.tables["material"].get(key):
                keys.append(key)
        except (msgspec.DecodeError, UnicodeDecodeError):
            keys.append(key)
    return keys


def _drop_unreadable_segments(cases: CaseTransaction[Any]) -> None:
    segments = cases.tables["segments"]
    for key in segments.keys_under():
        try:
            Segment.from_buffer(segments.get(key) or memoryview(b""))
        except ValueError:
            segments.delete(key)


def _record_faults(cases: CaseTransaction[Any]) -> Iterator[str]:
    if cases.recount() != cases.state.counts:
        yield "the counts differ from the cases"
    lookup = cases.tables["lookup"]
    found = Counter(lookup.get(key) is not None for record in cases.records() for key in cases.lookup_keys(record))
    if found[False] or found[True] != sum(1 for _ in lookup.scan()):
        yield "the lookups by ID, reference and patient differ from the cases"
    with_pixels = (int.from_bytes(key, "big") for key, material in cases.tables["material"].scan() if len(material))
    if any(one != other for one, other in zip_longest(with_pixels, (r.number for r in cases.records() if r.source))):
        yield "some pixels belong to no case"


def _index_faults(index: AnyIndex, cases: CaseTransaction[Any]) -> Iterator[str]:
    live = Generation(cases)
    present = np.zeros(cases.state.next_number, np.int8)
    # 2 marks a case with pixels, and 1 a case without.
    for record in cases.records():
        present[record.number] = 2 if record.source else 1
    if cases.state.index_config not in ({}, index.config):
        yield "the indexes were made with other settings or by another release, and await training"
        return
    models = index.models(cases)
    chosen = list(sample(cases, RECOMPUTED)) if np.count_nonzero(present) == cases.state.count() else []
    expected = {
        record.number: index.entries(models, PreparedCase(record.case, record.source, cases.material(record.number)))
        for record in chosen
    }
    for record in (record for record in chosen if "codes" in expected[record.number]):
        # The least change to a vector changes its code, so that is checked against the stored vector.
        (one,) = index.prepared(cases, [record])
        expected[record.number] = {**expected[record.number], "codes": index.entries(models, one)["codes"]}
    for name in cases.schema.inverted_files:
        posted = np.zeros(len(present) + 1, np.int64)
        stored: dict[int, Postings] = {}
        for segment in live.inverted(name).segments():
            posted += np.bincount(np.minimum(segment.numbers, len(present)), minlength=len(posted))
            wanted = np.flatnonzero(np.isin(segment.numbers, list(expected)))
            terms = segment.term_of_each_posting()[wanted]
            for number in np.unique(segment.numbers[wanted]).tolist():
                hers = segment.numbers[wanted] == number
                stored[number] = Postings(terms[hers], segment.values[wanted[hers]])
        if posted[-1] or posted[:-1][present == 0].any():
            yield f"the index of {name} holds cases that are gone"
        if name == "vectors" and (posted[:-1] != (present == 2)).any():
            yield "not every case with pixels has exactly one vector"
        if name == "codes" and posted.any() and (posted[:-1] != (present == 2)).any():
            yield "not every case with pixels has exactly one code"
        # Release 0.1.0 posted vectors by cell.
        same = partial(_same, by_terms=name != "vectors")
        if wrong := sum(not same(entries.get(name), stored.get(number)) for number, entries in expected.items()):
            yield f"the index of {name} is wrong for {wrong} of {len(expected)} cases tried"


def _same(expected: Postings | None, stored: Postings | None, *, by_terms: bool) -> bool:
    if expected is None or stored is None:
        return not any(postings and len(postings.terms) for postings in (expected, stored))
    order = np.argsort(expected.terms)
    if expected.values.size != stored.values.size or (by_terms and (expected.terms[order] != stored.terms).any()):
        return False
    values = expected.values.reshape(len(order), -1)[order]
    # A vector from an 8-bit network differs by up to 0.01 on a processor that rounds otherwise.
    tolerance = 0.02 if stored.values.shape[1] > 1 else 0.005
    return values.tobytes() == stored.values.tobytes() or np.allclose(values, stored.values, atol=tolerance)
