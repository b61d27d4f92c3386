"""Search by report at a million reports, beside bm25s and a sparse product in scikit-learn over the same postings.

Each report is the start, the middle and the end of three real ones. The parts are read once, and their readings joined.
"""

import statistics
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from benchmarks.measuring import Bench, Cost, Row, isolated, median_time
from benchmarks.regions import held
from likecase.cases import Exam, Patient
from likecase.kinds.engine import Engine
from likecase.library.generations import Generation
from likecase.library.segments import Floats
from likecase.search.prepared import PreparedCase
from likecase.search.reports import search_reports
from likecase.tables.rows import read_reports, sound
from likecase.text.reading import Reader, Reading, joined

Search = Callable[[NDArray[np.int32], Floats], list[float]]
"""Gives the best scores for a query's rows of the matrix and their weights."""

TOP, PASSES = 10, 3
QUERIES = 100


class _ReaderOfParts(Reader):
    """Takes a report as the numbers of its parts, which keeps the library's texts small too."""

    def __init__(self, parts: list[str]) -> None:
        super().__init__()
        self._readings = list(map(super().read, parts))

    def read(self, text: str) -> Any:
        return joined(self._readings[int(number)] for number in text.split())


def run(bench: Bench) -> Iterator[Row]:
    texts = [row.report for row in sound(read_reports(bench.data / "reports/reports.csv"))]
    size, asked = bench.sized(1_000_000), texts[-QUERIES:]
    folder = bench.work / f"reports-{size}"
    isolated(_build, folder, size, texts[:-QUERIES])
    reader, work = Reader(), f"Search {size:,} reports"
    readings = list(map(reader.read, asked))
    (seconds, best), memory = isolated(_ours, folder, readings)
    (theirs, _), their_memory = isolated(_peer, _bm25s, folder, readings)
    yield Row(work, Cost(seconds, memory), "bm25s with numba", Cost(theirs, their_memory), "it weighs no query term")
    (theirs, exact), their_memory = isolated(_peer, _sklearn, folder, readings)
    same = statistics.mean(np.allclose(a, b, atol=1e-5) for a, b in zip(best, exact, strict=True))
    note = f"the same top {TOP} scores for {same:.0%} of queries"
    yield Row(work, Cost(seconds, memory), "scikit-learn", Cost(theirs, their_memory), note)
    yield Row("Read a report, to search by it", Cost(median_time(reader.read, asked)))


def _build(folder: Path, size: int, texts: list[str]) -> None:
    parts = [". ".join(third) for text in texts for third in np.array_split(text.split(". "), 3)]
    store = Engine(folder)
    exams = type(store.exams)("exams", store.store, store.exams.settings, _ReaderOfParts(parts), store.exams.config)
    chosen = 3 * np.random.default_rng(0).integers(len(texts), size=(size, 3)) + np.arange(3)
    count = held(exams)
    drafts = (
        PreparedCase(Exam(id=str(n), patient=Patient(str(n)), report=" ".join(map(str, chosen[n]))))
        for n in range(count, size)
    )
    while batch := list(islice(drafts, 20_000 if count else 5000)):
        exams.update(batch)
        if not count:
            exams.train()
            count = len(batch)


def _ours(folder: Path, asked: list[Reading]) -> tuple[float, list[list[float]]]:
    engine = Engine(folder)
    with engine.exams.transaction() as cases:
        # A kept library passes as trained since the terminology last changed, so that its stored terms are used.
        engine.reader.name = next(cases.records()).terms.terminology

    def search(reading: Reading) -> list[float]:
        return [match.score for match in search_reports(engine.indexes.values(), reading, (), TOP).result.matches]

    best = list(map(search, asked))
    return median_time(search, asked * PASSES), best


def _peer(make: Callable[[csr_array], Search], folder: Path, asked: list[Reading]) -> tuple[float, list[list[float]]]:
    exams = Engine(folder).exams
    with exams.transaction() as cases:
        model, segments = exams.models(cases).text, Generation(cases).inverted("terms").segments()
        vocabulary = np.unique(np.concatenate([segment.terms for segment in segments]))
        rows = [np.repeat(np.searchsorted(vocabulary, s.terms).astype(np.int32), np.diff(s.starts)) for s in segments]
        columns = np.concatenate([segment.numbers.astype(np.int32) for segment in segments])
        values = np.concatenate([segment.values.ravel() for segment in segments])
    # One row a term, the layout in which both peers are quickest.
    by_rows = make(csr_array((values, (np.concatenate(rows), columns))))
    del rows, columns, values

    def search(reading: Reading) -> list[float]:
        terms, weights = model.vector(reading)
        places = np.searchsorted(vocabulary, terms).clip(max=len(vocabulary) - 1).astype(np.int32)
        known = vocabulary[places] == terms
        return by_rows(places[known], weights[known])

    best = list(map(search, asked))
    return median_time(search, asked * PASSES), best


def _bm25s(by_term: csr_array) -> Search:
    """It is given our weights in place of those of BM25, which leaves its work the same."""
    import bm25s

    index, (terms, cases) = bm25s.BM25(backend="numba"), by_term.shape
    index.scores = {"data": by_term.data, "indices": by_term.indices, "indptr": by_term.indptr, "num_docs": cases}
    index.unique_token_ids_set, index.nonoccurrence_array = set(range(terms)), None
    return lambda rows, _: index.retrieve([rows.tolist()], k=TOP, show_progress=False).scores[0].tolist()


def _sklearn(by_term: csr_array) -> Search:
    from sklearn.utils.extmath import safe_sparse_dot

    def search(rows: NDArray[np.int32], weights: Floats) -> list[float]:
        query = csr_array((weights, rows, np.array([0, len(rows)], np.int32)), (1, by_term.shape[0]))
        scores = safe_sparse_dot(query, by_term, dense_output=True)[0]
        return sorted(scores[np.argpartition(scores, -TOP)[-TOP:]].tolist(), reverse=True)

    return search
