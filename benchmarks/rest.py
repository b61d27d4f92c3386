"""The other work that people wait for."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.libraries import real_library
from benchmarks.measuring import Bench, Cost, Row, isolated, median_time, timed
from benchmarks.traffic import ct_slices, mammograms
from likecase.cases import Answer
from likecase.chest.space import Space, Supervision
from likecase.chest.supervision import MAX_EXAMS
from likecase.dicom.pixels import read_image
from likecase.dicom.writing.answers import write_answer
from likecase.dicom.writing.encoding import encode
from likecase.kinds.chest.features import describe_exam
from likecase.kinds.chest.rows import read_exams
from likecase.kinds.chest.tables import described
from likecase.mammo.patches import Mammogram
from likecase.mammo.proposals import propose
from likecase.phrasing import wordings
from likecase.tables.rows import sound
from likecase.text.reading import Reader
from tests.support.node import likecase, make_home, saved


def run(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=bench.work) as scratch:
        folder = Path(scratch)
        home = make_home(real_library(bench, folder / "home"))
        for command in ("--help", "status"):
            yield Row(f"`likecase {command}`", Cost(median_time(lambda one: likecase(home.path, one), [command] * 5)))
        table, empty = bench.data / "mammo/queries.csv", make_home(folder / "empty")
        yield Row("`import regions`, 1,392 rows", Cost(timed(likecase, empty.path, "import", "regions", table)))
        yield Row("`train`, 4,630 regions", Cost(timed(likecase, home.path, "train")))
        yield Row("`ask regions`, 1,392 rows", Cost(timed(likecase, home.path, "ask", "regions", table, "--json")))
        exams = bench.data / "chest-slices/exams.csv"
        yield Row(
            "`evaluate exams`, 544 slices", Cost(timed(likecase, None, "evaluate", "exams", exams, "--out", folder))
        )

        made = mammograms(bench, 4)
        views, box = saved(folder / "views", [image for image, _ in made]), made[0][1]
        patch = Mammogram(read_image(views[0])).patch(box)
        yield Row("Propose regions in four 27 MB views", Cost(median_time(_propose_in, [views] * 3)))
        result = home.engine.regions.search(patch, pictures=True).result
        answer = Answer(kind="regions", results=(replace(result, image_uid=made[0][0].SOPInstanceUID, box=box),))
        writing = median_time(
            lambda seed: list(map(encode, write_answer(answer, wordings(), views[:1], uid_seed=seed))), "abcde"
        )
        yield Row("Write both SRs and the montage", Cost(writing))

        series = [ct_slices(bench, 300, folder / "ct") for _ in range(3)]
        yield Row("Describe 300 CT slices for the library", Cost(*isolated(median_time, describe_exam, series)))
    size = bench.sized(MAX_EXAMS)
    yield Row(
        f"Fit the CT space to {size:,} exams", Cost(*isolated(_fit_space, bench, size)), note="real slices, jittered"
    )


def _propose_in(views: list[Path]) -> None:
    for path in views:
        propose(Mammogram(read_image(path)))


def _fit_space(bench: Bench, size: int) -> float:
    rows, reader = sound(read_exams(bench.data / "chest-slices/exams.csv"))[::4], Reader()
    real, findings = [described(row) for row in rows], [reader.read(row.report).findings for row in rows]
    random = np.random.default_rng(0)
    chosen = random.integers(len(rows), size=size)
    exams = (
        replace(real[n], features=real[n].features * random.normal(1, 0.05, real[n].features.shape)) for n in chosen
    )
    return timed(
        Space.fit, exams, Supervision([findings[n] for n in chosen], None, [""] * size, range(size)), "findings", "mean"
    )
