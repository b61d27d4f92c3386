"""Search by report at a million reports, beside a sparse product in scikit-learn over the same weights.

Each report is the start, the middle and the end of three real ones. The parts are read once, and their readings joined.
"""

import statistics
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import Bench, Cost, Row, isolated, median_time
from likecase.cases import Exam, Patient
from likecase.kinds.engine import Engine
from likecase.library.generations import Generation
from likecase.search.prepared import PreparedCase
from likecase.tables.rows import read_reports, sound
from likecase.text.reading import Reader, joined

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
    folder = bench.work / f"reports-{size}-{Reader().name}"
    isolated(_build, folder, size, texts[:-QUERIES])
    (ours, our_memory), (theirs, their_memory) = (isolated(search, folder, asked) for search in (_ours, _sklearn))
    same = statistics.mean(np.allclose(a, b, atol=1e-5) for a, b in zip(ours[1], theirs[1], strict=True))
    note = f"the same top 10 scores for {same:.0%} of queries"
    yield Row(
        f"Search {size:,} reports", Cost(ours[0], our_memory), "scikit-learn", Cost(theirs[0], their_memory), note
    )


def _build(folder: Path, size: int, texts: list[str]) -> None:
    parts = [". ".join(third) for text in texts for third in np.array_split(text.split(". "), 3)]
    store = Engine(folder)
    exams = type(store.exams)("exams", store.store, store.exams.settings, _ReaderOfParts(parts), store.exams.config)
    chosen = 3 * np.random.default_rng(0).integers(len(texts), size=(size, 3)) + np.arange(3)
    with exams.transaction() as transaction:
        held = transaction.state.count()
    drafts = (
        PreparedCase(Exam(id=str(n), patient=Patient(str(n)), report=" ".join(map(str, chosen[n]))))
        for n in range(held, size)
    )
    while batch := list(islice(drafts, 5000)):
        exams.update(batch)
        if not held:
            exams.train()
            held = len(batch)


def _ours(folder: Path, asked: list[str]) -> tuple[float, list[list[float]]]:
    engine = Engine(folder)
    best = [[match.score for match in engine.search_reports(text).result.matches] for text in asked]
    return median_time(engine.search_reports, asked), best


def _sklearn(folder: Path, asked: list[str]) -> tuple[float, list[list[float]]]:
    from scipy.sparse import csr_array
    from sklearn.utils.extmath import safe_sparse_dot

    engine = Engine(folder)
    with engine.exams.transaction() as transaction:
        model, segments = (
            engine.exams.models(transaction).text,
            list(Generation(transaction).inverted("terms").segments()),
        )
        vocabulary = np.unique(np.concatenate([segment.terms for segment in segments]))
        rows = np.concatenate(
            [np.searchsorted(vocabulary, s.term_of_each_posting()).astype(np.int32) for s in segments]
        )
        columns = np.concatenate([segment.numbers.astype(np.int32) for segment in segments])
        # One row a term, the layout in which the product is quickest.
        by_term = csr_array((np.concatenate([segment.values.ravel() for segment in segments]), (rows, columns)))

    def search(text: str) -> list[float]:
        terms, weights = model.vector(engine.reader.read(text))
        _, ours, places = np.intersect1d(terms, vocabulary, assume_unique=True, return_indices=True)
        query = csr_array(
            (weights[ours], places.astype(np.int32), np.array([0, len(ours)], np.int32)), (1, len(vocabulary))
        )
        scores = safe_sparse_dot(query, by_term, dense_output=True)[0]
        return sorted(scores[np.argpartition(scores, -10)[-10:]].tolist(), reverse=True)

    return median_time(search, asked), list(map(search, asked))
