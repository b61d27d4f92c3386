"""The search of lung nodules at 100,000, beside itself at 1,000.

Each nodule has the ratings of a real one, a blend of its vector and two near ones, and descriptors of those three.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measuring import Bench, Cost, Row, isolated, median_time
from benchmarks.regions import BUILDING_BATCH, blended, held, nearest, train_empty
from likecase.cases import Patient
from likecase.kinds.engine import Engine
from likecase.kinds.nodules.features import prepare_nodule
from likecase.kinds.nodules.rows import NoduleRow, read_nodules
from likecase.kinds.nodules.tables import patch_of, slice_of
from likecase.nodules.descriptor import Description, describe
from likecase.nodules.patches import Patch
from likecase.tables.rows import sound

PASSES = 3


def run(bench: Bench) -> Iterator[Row]:
    rows = sound(read_nodules(bench.data / "nodules/library.csv", labelled=True))[::4]
    asked = [describe(_patch(row)) for row in sound(read_nodules(bench.data / "nodules/queries.csv"))[::12]]
    small, large = bench.sized(1000), bench.sized(100_000)
    folders = {size: bench.work / f"nodules-{size}" for size in (small, large)}
    isolated(_build, folders, rows)
    at_small, at_large = (Cost(*isolated(_time, folder, asked)) for folder in folders.values())
    yield Row(f"Nodule search with its vote, {large:,} nodules", at_large, f"Likecase at {small:,}", at_small)


def _patch(row: NoduleRow) -> Patch:
    return patch_of(slice_of(row), row)


def _build(folders: dict[int, Path], rows: Sequence[NoduleRow]) -> None:
    indexes = {size: Engine(folder).nodules for size, folder in folders.items()}
    if all(held(index) == size for size, index in indexes.items()):
        return
    real = []
    for row, patch in zip(rows, map(_patch, rows), strict=True):
        real.append(
            prepare_nodule(row.nodule, "blend", replace(patch, hounsfield=patch.hounsfield[:1]), describe(patch))
        )
    vectors, descriptors = (np.array([one.features[name] for one in real]) for name in ("vector", "dense"))
    for size, index in indexes.items():
        random = np.random.default_rng(0)
        parents, blends = blended(vectors, nearest(vectors, 10), np.arange(size) % len(real), random)
        if not (count := held(index)):
            train_empty(index, size, descriptors, lambda step, blends=blends: blends[::step])  # type: ignore[misc]
        for first in range(count, size, BUILDING_BATCH):
            batch = []
            for number in range(first, min(first + BUILDING_BATCH, size)):
                parent, sources = real[parents[number, 0]], parents[number, random.integers(3, size=64)]
                features = {"vector": blends[number], "dense": descriptors[sources, np.arange(64)]}
                case = replace(parent.case, id=f"N{number}", patient=Patient(f"P{number // 2}"))
                batch.append(replace(parent, case=case, features=features, withheld=False))
            index.update(batch)


def _time(folder: Path, asked: list[Description]) -> float:
    return median_time(Engine(folder).nodules.search, asked * PASSES)
