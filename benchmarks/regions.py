"""Large libraries made from real regions. Descriptors and vectors are cached, and crops are left out.

Up to 100,000, each region is a real one, shifted, scaled and turned, with its own SIFT descriptors. The encoder is too
slow for more than 10,000 of them, so the vectors of the others are blends of three near ones. Past 100,000 the
descriptors are recombined too, keypoint by keypoint, from variants of the regions that were blended.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from benchmarks.measuring import Bench
from likecase.cases import Box, Patient, Region
from likecase.kinds.engine import Engine
from likecase.kinds.mammography.features import Query
from likecase.kinds.mammography.labelled import by_image, read_labelled
from likecase.library.generations import Arrays
from likecase.library.segments import Floats
from likecase.mammo import encoder, sift
from likecase.mammo.patches import Patch
from likecase.mammo.tree import VocabularyTree
from likecase.pipeline.jobs.pool import Pool
from likecase.search.index import AnyIndex
from likecase.search.prepared import PreparedCase
from likecase.search.quantizer import VECTORS_FITTED_A_CELL, CoarseQuantizer

QUERIES = 200
BATCH, BUILDING_BATCH = 1000, 5000
NO_CROP = msgspec.msgpack.encode((b"", []))
"""A region's material without pixels."""


def cached(path: Path, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """An array that is made once."""
    if not path.exists():
        np.save(path, make())
    return np.asarray(np.load(path, mmap_mode="r"))


def nearest(vectors: Floats, count: int) -> NDArray[np.intp]:
    """The rows of each vector's `count` nearest."""
    rows = (vectors[start : start + BATCH] @ vectors.T for start in range(0, len(vectors), BATCH))
    return np.concatenate([np.argpartition(row, -count)[:, -count:].copy() for row in rows])


def blended(
    vectors: Floats, near: NDArray[np.intp], first: NDArray[np.intp], random: np.random.Generator
) -> tuple[NDArray[np.intp], Floats]:
    """For each of the rows `first`, that row and two of those near it, and a unit blend of their vectors."""
    parents = np.column_stack([first, near[first[:, None], random.integers(near.shape[1], size=(len(first), 2))]])
    blends = np.einsum("np,npd->nd", random.dirichlet([2, 1, 1], len(first)), vectors[parents])
    return parents, (blends / np.linalg.norm(blends, axis=1, keepdims=True)).astype(np.float32)


def train_empty(index: AnyIndex, size: int, descriptors: NDArray[np.uint8], vectors: Callable[[int], Floats]) -> None:
    """Give an empty index the models that one of this size would have. `vectors` gives one in so many of its cases'."""
    models: dict[str, Arrays] = {"tree": VocabularyTree.fit(list(descriptors)).arrays()}
    if (count := CoarseQuantizer.cells_for(size)) > 1:
        sample = vectors(math.ceil(size / (count * VECTORS_FITTED_A_CELL)))
        models["quantizer"] = vars(CoarseQuantizer.fit(sample, count))
    index.fit_image_models = lambda *_: models  # type: ignore[method-assign,assignment]
    index.train()


def held(index: AnyIndex) -> int:
    """How many cases a kept library has. It is made to pass as this release's, whatever described them."""
    with index.transaction(write=True) as cases:
        trained = {"trained_cases": cases.state.count(), "trained_number": cases.state.next_number}
        cases.update_state(index_config=index.config, **trained)
        return cases.state.count()


@cache
def real_regions(data: Path, table: str) -> list[tuple[Region, Patch]]:
    images = by_image(read_labelled(data / "mammo" / table))
    return [(region, mammogram.patch(region.box)) for mammogram, regions in images for region in regions]


def queries(bench: Bench) -> list[Query]:
    """Regions of patients that no library here holds, described beforehand."""
    regions = real_regions(bench.data, "queries.csv")
    described = [Query.of(patch) for _, patch in regions[:: len(regions) // QUERIES][:QUERIES]]
    vectors = cached(bench.work / "query-vectors.npy", lambda: np.array([one.encoding.vector for one in described]))
    for query in described:
        query.descriptors("dense")
    pairs = zip(described, vectors, strict=True)
    return [replace(query, encoding=replace(query.encoding, vector=vector.copy())) for query, vector in pairs]


def _variant(data: Path, number: int) -> Patch:
    regions = real_regions(data, "library.csv")
    patch, random = regions[number % len(regions)][1], np.random.default_rng(number)
    side = len(patch.pixels)
    matrix = cv2.getRotationMatrix2D((side / 2, side / 2), random.uniform(0, 360), random.uniform(0.8, 1.25))
    matrix[:, 2] += random.uniform(-0.04, 0.04, 2) * side
    return Patch(cv2.warpAffine(patch.pixels, matrix, (side, side), borderMode=cv2.BORDER_REFLECT), patch.facts)


def _describe(task: tuple[Path, str, range]) -> NDArray[Any]:
    data, name, numbers = task
    patches = (_variant(data, number) for number in numbers)
    return np.array([sift.describe(p, "dense") if name == "sift" else encoder.encode([p])[0].vector for p in patches])


def _describe_all(data: Path, name: str, count: int) -> NDArray[Any]:
    tasks = [(data, name, range(start, min(start + 250, count))) for start in range(0, count, 250)]
    pool = Pool()
    described = np.concatenate(list(pool.map(_describe, tasks)))
    pool.close()
    return described


class Variants:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.descriptors = self._described("sift", 100_000)
        self.vectors = self._described("vector", 10_000)
        self.rows = read_labelled(bench.data / "mammo/library.csv")

    def _described(self, name: str, full_count: int) -> NDArray[Any]:
        whole, count = self._bench.work / f"{name}-{full_count}.npy", self._bench.sized(full_count)
        path = whole if count <= full_count and whole.exists() else self._bench.work / f"{name}-{count}.npy"
        return cached(path, partial(_describe_all, self._bench.data, name, count))[:count]

    @cached_property
    def _near(self) -> NDArray[np.intp]:
        return nearest(self.vectors, 50)

    def blend(self, numbers: NDArray[np.intp]) -> tuple[NDArray[np.intp], Floats]:
        """Each case's three parents among the encoded variants, and its vector."""
        first, encoded = numbers % len(self.rows) % len(self.vectors), numbers < len(self.vectors)
        parents, vectors = blended(self.vectors, self._near, first, np.random.default_rng(numbers[0]))
        vectors[encoded] = self.vectors[numbers[encoded]]
        return parents, vectors

    def library_vectors(self, size: int) -> Floats:
        """The vectors of the library of this size, in the order of its cases' IDs."""
        starts = range(0, size, BUILDING_BATCH)
        return np.concatenate([self.blend(np.arange(start, min(start + BUILDING_BATCH, size)))[1] for start in starts])

    def batches(self, start: int, end: int, size: int = BATCH) -> Iterator[list[PreparedCase[Region]]]:
        real, random = len(self.rows), np.random.default_rng(start)
        for first in range(start, end, size):
            numbers = np.arange(first, min(first + size, end))
            parents, vectors = self.blend(numbers)
            sources = np.take_along_axis(parents, random.integers(3, size=(len(numbers), 64)), axis=1) % real
            sources += real * random.integers(max(len(self.descriptors) // real, 1), size=sources.shape)
            own = numbers < len(self.descriptors)
            sources[own] = numbers[own, None]
            descriptors = self.descriptors[sources % len(self.descriptors), np.arange(64)]
            features = (
                {"vector": vector, "lesion_vector": vector[1:], "dense": dense}
                for vector, dense in zip(vectors, descriptors, strict=True)
            )
            yield [
                PreparedCase(self._case(number), "variant", NO_CROP, hers, withheld=False)
                for number, hers in zip(numbers.tolist(), features, strict=True)
            ]

    def _case(self, number: int) -> Region:
        row, patient = self.rows[number % len(self.rows)], Patient(f"P{number // 8}")
        label, outcome = row.label or "normal", row.pathology
        return Region(id=f"R{number}", patient=patient, label=label, pathology=outcome, box=Box(0, 0, 50, 50))

    def trained(self, folder: Path, size: int) -> Engine:
        """An empty library, with the models that one of this size would have."""
        engine = Engine(folder)
        train_empty(
            engine.regions, size, self.descriptors[:10_000], lambda step: self.blend(np.arange(0, size, step))[1]
        )
        return engine

    def library(self, size: int) -> Path:
        """The home of a library of this size, which is built once."""
        home = self._bench.work / f"regions-{size}"
        home.mkdir(exist_ok=True)
        engine = Engine(home / "library") if (home / "library").exists() else self.trained(home / "library", size)
        for batch in self.batches(held(engine.regions), size, BUILDING_BATCH):
            engine.regions.update(batch)
        held(engine.regions)
        return home
