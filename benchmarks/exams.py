"""The search of chest CT exams at 100,000, beside itself at 1,000.

The 1,000 are blends of real slices' descriptions, with their reports, and train the space of both libraries. Describing
is too slow for more, so each further exam has the vector of one of those, jittered, with a random layout.
"""

import shutil
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.measuring import Bench, Cost, Row, isolated, median_time
from benchmarks.regions import BUILDING_BATCH, held
from likecase.cases import Exam, Patient
from likecase.chest.description import Description
from likecase.chest.space import SHORTLIST
from likecase.kinds.chest.features import prepare_exam, without_pictures
from likecase.kinds.chest.index import ExamIndex
from likecase.kinds.chest.rows import ExamRow, read_exams
from likecase.kinds.chest.tables import described
from likecase.kinds.engine import Engine
from likecase.library.generations import Entries, Generation
from likecase.library.inverted import ONE_LIST
from likecase.library.segments import Postings
from likecase.search import scanning
from likecase.search.prepared import PreparedCase
from likecase.search.ranking import one_for_each_patient
from likecase.tables.rows import sound

SMALL, QUERIES, PASSES = 1000, 50, 3
Asked = Sequence[tuple[Description, list[Patient]]]


def run(bench: Bench) -> Iterator[Row]:
    rows = sound(read_exams(bench.data / "chest-slices/exams.csv"))[::3]
    real = _descriptions(bench.work / "exam-descriptions", rows)
    size = max(bench.sized(100_000), SMALL)
    small, large = bench.work / f"exams-{SMALL}", bench.work / f"exams-{size}"
    isolated(_build, small, large, size, rows[QUERIES:], real[QUERIES:])
    asked = [(one, [Patient(f"P{number}")]) for number, one in enumerate(real[:QUERIES])]
    at_small, at_large = (Cost(*isolated(_time, folder, asked)) for folder in (small, large))
    note = (
        f"{isolated(_recall, large, asked)[0]:.1%} of the exact {SHORTLIST} best patients, reported and not the asker"
    )
    yield Row(f"Exam search with its vote, {size:,} exams", at_large, f"Likecase at {SMALL:,}", at_small, note)


def _descriptions(path: Path, rows: Sequence[ExamRow]) -> list[Description]:
    """The rows' descriptions, which are made once, without their pixels."""
    if not path.exists():
        path.write_bytes(
            msgspec.msgpack.encode([prepare_exam(row.exam(), "", described(row)).material for row in rows])
        )
    return list(map(without_pictures, msgspec.msgpack.decode(path.read_bytes())))


def _exam(number: int, report: str) -> Exam:
    """A patient has two exams, and one exam in five has no report."""
    return Exam(id=f"E{number}", patient=Patient(f"P{number // 2}"), report=report if number % 5 else "")


def _build(small: Path, large: Path, size: int, rows: Sequence[ExamRow], real: Sequence[Description]) -> None:
    random, cases = np.random.default_rng(0), []
    for number, (first, second) in enumerate(random.integers(len(rows), size=(SMALL, 2))):
        names = ("features", "layout", "embedding")
        blend = {name: 0.7 * getattr(real[first], name) + 0.3 * getattr(real[second], name) for name in names}
        one = replace(real[first], vois=real[first].vois[:1], **blend)
        cases.append(replace(prepare_exam(_exam(number, rows[first].report), f"blend {number}", one), withheld=False))
    exams = Engine(small).exams
    if not held(exams):
        exams.update(cases)
        exams.train()
    if not large.exists():
        shutil.copytree(small, large)
    _extend(Engine(large).exams, cases, size, random)


def _extend(exams: ExamIndex, parents: Sequence[PreparedCase[Exam]], size: int, random: np.random.Generator) -> None:
    if (count := held(exams)) >= size:
        return
    with exams.transaction() as cases:
        models = exams.image_models(cases)
    of_parent = {one.source: exams.image_entries(models, one) for one in parents}
    pairs = models.space.arrays()["frequencies"].shape[1]

    def image_entries(_: object, one: PreparedCase[Exam]) -> Entries:
        entries, phases = of_parent[one.source], random.uniform(0, 2 * np.pi, pairs)
        looks = entries["vectors"].values[: -2 * pairs]
        layout = np.append(np.cos(phases), np.sin(phases)) / np.sqrt(pairs)
        vector = np.append((looks * random.normal(1, 0.05, len(looks))).clip(-1, 1), layout).astype(np.float32)
        return {**entries, "vectors": Postings(ONE_LIST, vector), "codes": scanning.postings(vector)}

    def child(number: int) -> PreparedCase[Exam]:
        parent = parents[number * SMALL // size]
        return replace(parent, case=replace(_exam(number, ""), report=parent.case.report))

    exams.image_entries = image_entries  # type: ignore[method-assign,assignment]
    for first in range(count, size, BUILDING_BATCH):
        exams.update([child(number) for number in range(first, min(first + BUILDING_BATCH, size))])


def _time(folder: Path, asked: Asked) -> float:
    exams = Engine(folder).exams
    return median_time(lambda one: exams.search(*one), list(asked) * PASSES)


def _recall(folder: Path, asked: Asked) -> float:
    """The share that the search finds of the shortlist by a plain product, with the nearest patient as the asker."""
    exams, shares = Engine(folder).exams, []
    with exams.transaction() as cases:
        segments, space = Generation(cases).inverted("vectors").segments(), exams.image_models(cases).space
        numbers, vectors = (np.concatenate([getattr(one, name) for one in segments]) for name in ("numbers", "values"))
    for query, _ in asked:
        order = numbers[np.argsort(-(vectors @ space.query_vector(query)))]
        with exams.transaction() as cases:
            reported = ((record, 0) for record in map(cases.record, map(int, order)) if record.case.report)
            asker = [next(reported)[0].case.patient]
            exact = {one.record.case.id for one in islice(one_for_each_patient(reported, asker), SHORTLIST)}
        shares.append(len(exact.intersection(exams.search(query, asker, k=SHORTLIST).case_ids)) / SHORTLIST)
    return statistics.mean(shares)
