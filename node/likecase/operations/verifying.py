"""Checks that cases, lookups, postings, vectors and files agree, and rebuilds what can be derived."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import numpy as np

from likecase.cases import Region
from likecase.library.generations import INDEXES, Generation
from likecase.library.segments import Postings, Segment
from likecase.library.shelf import Shelf, counted_as, lookup_keys
from likecase.pipeline.home import Home
from likecase.search.catalogue import Catalogue, Draft, Progress, sample
from likecase.storage import instances, jobs

log = logging.getLogger(__name__)

RECOMPUTED = 100
"""How many cases have their entries made again from their pixels and reports, for comparison."""


def verify(home: Home) -> list[str]:
    faults = [f"database: {line}" for line in home.database.faults()]
    if absent := instances.missing_files(home.database):
        faults.append(f"held: {len(absent)} received files are missing")
    for kind, catalogue in home.engine.catalogues.items():
        with catalogue.shelf() as shelf:
            if unsound := _unsound(shelf):
                faults.append(f"{kind}: {len(unsound)} cases cannot be read or lack their pixels")
                continue
            faults += [f"{kind}: {fault}" for fault in _record_faults(shelf)]
            try:
                faults += [f"{kind}: {fault}" for fault in _index_faults(catalogue, shelf)]
            except Exception as error:  # Damaged bytes may raise anything.
                faults.append(f"{kind}: the indexes or models cannot be read ({type(error).__name__})")
    return faults


def rebuild(home: Home, progress: Progress) -> None:
    """Make the lookups, the counts and a new generation from the stored cases alone."""
    instances.release_missing_files(home.database)
    for catalogue in home.engine.catalogues.values():
        with catalogue.shelf(write=True) as shelf:
            for key in _unsound(shelf):
                shelf.tables["records"].delete(key)
            for key in shelf.tables["material"].keys_under():
                if shelf.tables["records"].get(key) is None:
                    shelf.tables["material"].delete(key)
            lookup = shelf.tables["lookup"]
            for key in lookup.keys_under():
                lookup.delete(key)
            for record in shelf.records():
                for key in lookup_keys(record):
                    lookup.put(key, b"")
            counts = _recount(shelf)
            if (lost := shelf.state.count() - counts.get("cases", 0)) > 0:
                log.warning("%d %s are lost. Those whose files are still held will be learnt again.", lost, shelf.kind)
                _learn_everyone_again(home)
            shelf.update_state(counts=counts)
            _drop_unreadable_segments(shelf)
        catalogue.train(progress, afresh=True)


def _unsound(shelf: Shelf[Any]) -> list[bytes]:
    """The keys of the cases that cannot be decoded or have lost their pixels."""
    keys = []
    for key in shelf.tables["records"].keys_under():
        try:
            if shelf.record(int.from_bytes(key, "big")).source and not shelf.tables["material"].get(key):
                keys.append(key)
        except (msgspec.DecodeError, UnicodeDecodeError):
            keys.append(key)
    return keys


def _learn_everyone_again(home: Home) -> None:
    with home.database.transaction():
        for patient_id in instances.taught_patient_ids(home.database):
            jobs.schedule(home.database, jobs.LearnPatient(patient_id))


def _drop_unreadable_segments(shelf: Shelf[Any]) -> None:
    segments = shelf.tables["segments"]
    for key in segments.keys_under():
        try:
            Segment.from_buffer(segments.get(key) or memoryview(b""))
        except ValueError:
            segments.delete(key)


def _recount(shelf: Shelf[Any]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    labelled = set()
    for record in shelf.records():
        counts.update(counted_as(record))
        if isinstance(record.case, Region):
            labelled.add((record.case.label, record.case.patient.id))
    return dict(counts + Counter(f"{label}_patients" for label, _ in labelled))


def _record_faults(shelf: Shelf[Any]) -> Iterator[str]:
    if _recount(shelf) != shelf.state.counts:
        yield "the counts differ from the cases"
    lookup = shelf.tables["lookup"]
    found = Counter(lookup.get(key) is not None for record in shelf.records() for key in lookup_keys(record))
    if found[False] or found[True] != sum(1 for _ in lookup.scan()):
        yield "the lookups by ID, reference and patient differ from the cases"
    with_pixels = {int.from_bytes(key, "big") for key, material in shelf.tables["material"].scan() if len(material)}
    if with_pixels != {record.number for record in shelf.records() if record.source}:
        yield "some pixels belong to no case"


def _index_faults(catalogue: Catalogue[Any, Any], shelf: Shelf[Any]) -> Iterator[str]:
    live = Generation(shelf)
    held = np.zeros(shelf.state.next_number, np.int8)
    for record in shelf.records():
        held[record.number] = 2 if record.source else 1
    if shelf.state.recipe not in ({}, catalogue.recipe()):
        yield "the indexes were made with other settings or by another release, and await training"
        return
    models = catalogue.models(shelf)
    chosen = list(sample(shelf, RECOMPUTED)) if np.count_nonzero(held) == shelf.state.count() else []
    expected = {
        record.number: catalogue.entries(models, Draft(record.case, record.source, shelf.material(record.number)))
        for record in chosen
    }
    for name in INDEXES:
        posted = np.zeros(len(held) + 1, np.int64)
        stored: dict[int, Postings] = {}
        for segment in live.index(name).segments():
            posted += np.bincount(np.minimum(segment.numbers, len(held)), minlength=len(posted))
            wanted = np.flatnonzero(np.isin(segment.numbers, list(expected)))
            terms = segment.term_of_each_posting()[wanted]
            for number in np.unique(segment.numbers[wanted]).tolist():
                hers = segment.numbers[wanted] == number
                stored[number] = Postings(terms[hers], segment.values[wanted[hers]])
        if posted[-1] or posted[:-1][held == 0].any():
            yield f"the index of {name} holds cases that are gone"
        if name == "vectors" and (posted[:-1] != (held == 2)).any():
            yield "not every case with pixels has exactly one vector"
        # Rounding may put a vector in either of two cells.
        same = partial(_same, by_terms=name != "vectors")
        if wrong := sum(not same(entries.get(name), stored.get(number)) for number, entries in expected.items()):
            yield f"the index of {name} is wrong for {wrong} of {len(expected)} cases tried"


def _same(expected: Postings | None, stored: Postings | None, *, by_terms: bool) -> bool:
    if expected is None or stored is None:
        return not any(postings and len(postings.terms) for postings in (expected, stored))
    order = np.argsort(expected.terms)
    if expected.values.size != stored.values.size or (by_terms and (expected.terms[order] != stored.terms).any()):
        return False
    return np.allclose(expected.values.reshape(len(order), -1)[order], stored.values, atol=5e-3)
