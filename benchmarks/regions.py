"""Large libraries made from real regions. Descriptors and vectors are cached, and crops are left out.

Up to 100,000, each region is a real one, shifted, scaled and turned, with its own SIFT descriptors. The encoder is too
slow for more than 10,000 of them, so the vectors of the others are blends of three near ones. Past 100,000 the
descriptors are recombined too, keypoint by keypoint, from variants of the regions that were blended.
"""

import math
from collections.abc import Iterator
from functools import cache, cached_property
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
from likecase.mammo import encoder, sift
from likecase.mammo.patches import Patch
from likecase.mammo.tree import VocabularyTree
from likecase.mammo.version import encoder_version
from likecase.pipeline.jobs.pool import Pool
from likecase.search.prepared import PreparedCase
from likecase.search.quantizer import VECTORS_FITTED_A_CELL, CoarseQuantizer

QUERIES = 200
BATCH = 1000
NO_CROP = msgspec.msgpack.encode((b"", []))
"""A region's material without pixels."""


@cache
def real_regions(data: Path, table: str) -> list[tuple[Region, Patch]]:
    images = by_image(read_labelled(data / "mammo" / table))
    return [(region, mammogram.patch(region.box)) for mammogram, regions in images for region in regions]


def queries(bench: Bench) -> list[Query]:
    """Regions of patients that no library here holds, described beforehand."""
    regions = real_regions(bench.data, "queries.csv")
    described = [Query.of(patch) for _, patch in regions[:: len(regions) // QUERIES][:QUERIES]]
    for query in described:
        query.descriptors("dense")
    return described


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


class Variants:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.descriptors = self._cached("sift", bench.sized(100_000))
        self.vectors = self._cached(encoder_version(), bench.sized(10_000))
        self.labels = [row.label for row in read_labelled(bench.data / "mammo/library.csv")]

    def _cached(self, name: str, count: int) -> NDArray[Any]:
        path = self._bench.work / f"{name}-{count}.npy"
        if not path.exists():
            tasks = [(self._bench.data, name, range(start, min(start + 250, count))) for start in range(0, count, 250)]
            pool = Pool()
            np.save(path, np.concatenate(list(pool.map(_describe, tasks))))
            pool.close()
        return np.load(path, mmap_mode="r")

    @cached_property
    def _near(self) -> NDArray[np.intp]:
        rows = (self.vectors[start : start + BATCH] @ self.vectors.T for start in range(0, len(self.vectors), BATCH))
        return np.concatenate([np.argpartition(row, -50)[:, -50:].copy() for row in rows])

    def _blend(self, numbers: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """Each case's three parents among the encoded variants, and its vector."""
        random = np.random.default_rng(numbers[0])
        real = len(self.labels)
        first = numbers % real % len(self.vectors)
        parents = np.column_stack([first, self._near[first[:, None], random.integers(50, size=(len(first), 2))]])
        blended = np.einsum("np,npd->nd", random.dirichlet([2, 1, 1], len(first)), self.vectors[parents])
        encoded = numbers < len(self.vectors)
        blended[encoded] = self.vectors[numbers[encoded]]
        return parents, (blended / np.linalg.norm(blended, axis=1, keepdims=True)).astype(np.float32)

    def batches(self, start: int, end: int) -> Iterator[list[PreparedCase[Region]]]:
        real, random = len(self.labels), np.random.default_rng(start)
        for first in range(start, end, BATCH):
            numbers = np.arange(first, min(first + BATCH, end))
            parents, vectors = self._blend(numbers)
            sources = np.take_along_axis(parents, random.integers(3, size=(len(numbers), 64)), axis=1) % real
            sources += real * random.integers(max(len(self.descriptors) // real, 1), size=sources.shape)
            own = numbers < len(self.descriptors)
            sources[own] = numbers[own, None]
            descriptors = np.asarray(self.descriptors[sources % len(self.descriptors), np.arange(64)])
            features = (
                {"vector": vector, "lesion_vector": vector[1:], "dense": dense}
                for vector, dense in zip(vectors, descriptors, strict=True)
            )
            yield [
                PreparedCase(self._case(number), "variant", NO_CROP, hers, withheld=False)
                for number, hers in zip(numbers.tolist(), features, strict=True)
            ]

    def _case(self, number: int) -> Region:
        label = self.labels[number % len(self.labels)] or "normal"
        return Region(id=f"R{number}", patient=Patient(f"P{number // 8}"), label=label, box=Box(0, 0, 50, 50))

    def trained(self, folder: Path, size: int) -> Engine:
        """An empty library, with the models that one of this size would have."""
        models = {"tree": VocabularyTree.fit(list(np.asarray(self.descriptors[:10_000]))).arrays()}
        if (count := CoarseQuantizer.cells_for(size)) > 1:
            step = math.ceil(size / (count * VECTORS_FITTED_A_CELL))
            models["cells"] = vars(CoarseQuantizer.fit(self._blend(np.arange(0, size, step))[1], count))
        engine = Engine(folder)
        engine.regions.fit_image_models = lambda *_: models  # type: ignore[method-assign,assignment]
        engine.regions.train()
        return engine

    def library(self, size: int) -> Path:
        """The home of a library of this size, which is built once."""
        home = self._bench.work / f"regions-{size}-{encoder_version()}"
        home.mkdir(exist_ok=True)
        engine = Engine(home / "library") if (home / "library").exists() else self.trained(home / "library", size)
        with engine.regions.transaction() as transaction:
            held = transaction.state.count()
        for batch in self.batches(held, size):
            engine.regions.update(batch)
        with engine.regions.transaction(write=True) as transaction:
            transaction.update_state(trained_cases=size, trained_number=transaction.state.next_number)
        return home
