"""The vocabulary tree: adding and querying beside COLMAP, and training beside scikit-learn."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.measuring import Bench, Cost, Row, isolated, median_time, timed
from benchmarks.regions import Variants, queries, real_regions
from likecase.kinds.mammography.features import Query
from likecase.mammo import sift
from likecase.mammo.tree import VocabularyTree, idf
from likecase.text.weighting import matrix

COLMAP_WORDS = 8192
REPEATS = 5


def run(bench: Bench) -> Iterator[Row]:
    Variants(bench)
    asked = queries(bench)
    isolated(_colmap_vocabulary, bench)
    for size in map(bench.sized, (10_000, 100_000)):
        (ours, our_memory), (theirs, their_memory) = (isolated(f, bench, size, asked) for f in (_ours, _colmap))
        yield Row(f"Tree: add {size:,} regions", Cost(ours[0], our_memory), "COLMAP", Cost(theirs[0], their_memory))
        note = f"our slowest of {REPEATS} runs against its quickest; medians "
        note += f"{Cost(statistics.median(ours[1]))} and {Cost(statistics.median(theirs[1]))}"
        slowest, quickest = Cost(max(ours[1]), our_memory), Cost(min(theirs[1]), their_memory)
        yield Row(f"Tree: query {size:,} regions", slowest, "COLMAP", quickest, note)


def _ours(bench: Bench, size: int, asked: Sequence[Query]) -> tuple[float, list[float]]:
    variants = Variants(bench)
    with TemporaryDirectory(dir=bench.work) as folder:
        regions = variants.trained(Path(folder), 0).regions
        adding = sum(timed(regions.update, batch) for batch in variants.batches(0, size))

        def best_twenty(query: Query) -> None:
            with regions.transaction() as cases:
                list(islice(regions.rank(cases, query.encoding.vector, query.descriptors, 20, "tree"), 20))

        return adding, [median_time(best_twenty, asked) for _ in range(REPEATS)]


def _as_colmap(descriptors: NDArray[Any]) -> Any:
    import pycolmap

    return pycolmap.FeatureDescriptorsFloat(pycolmap.FeatureExtractorType.SIFT, descriptors.astype(np.float32))


def _colmap_vocabulary(bench: Bench) -> Path:
    from pycolmap import VisualIndex

    path = bench.work / f"colmap-{bench.sized(COLMAP_WORDS)}.bin"
    if not path.exists():
        options = VisualIndex.BuildOptions(
            num_visual_words=bench.sized(COLMAP_WORDS), num_iterations=5, num_rounds=1, num_threads=1
        )
        index = VisualIndex.create(128, 64)
        index.build(options, _as_colmap(Variants(bench).descriptors[: bench.sized(3000)].reshape(-1, 128)))
        index.write(path)
    return path


def _colmap(bench: Bench, size: int, asked: Sequence[Query]) -> tuple[float, list[float]]:
    from pycolmap import FeatureKeypoint, FeatureKeypoints, VisualIndex

    index, options = VisualIndex.read(_colmap_vocabulary(bench)), VisualIndex.IndexOptions(num_threads=1)
    keypoints = FeatureKeypoints([FeatureKeypoint(x=place % 8, y=place // 8) for place in range(64)])
    described = map(_as_colmap, Variants(bench).descriptors[:size])
    adding = sum(timed(index.add, options, number, keypoints, one) for number, one in enumerate(described))
    adding += timed(index.prepare)
    search = VisualIndex.QueryOptions(max_num_images=20, num_threads=1)
    descriptors = [_as_colmap(query.descriptors("dense")) for query in asked]
    return adding, [median_time(lambda one: index.query(search, one, []), descriptors) for _ in range(REPEATS)]


def run_training(bench: Bench) -> Iterator[Row]:
    tables = {}
    for table in ("library.csv", "queries.csv"):
        regions = real_regions(bench.data, table)[:: round(1 / bench.scale)]
        tables[table] = (
            [sift.describe(p, "dense") for _, p in regions],
            np.array([r.label == "mass" for r, _ in regions]),
        )
    (ours, our_memory), (theirs, their_memory) = (
        isolated(_train, fit, tables) for fit in (VocabularyTree.fit, _by_sklearn)
    )
    yield Row(
        f"Tree: train on {len(tables['library.csv'][0]):,} regions",
        Cost(ours[0], our_memory),
        "scikit-learn",
        Cost(theirs[0], their_memory),
        f"accuracy {ours[1]:.3f} against {theirs[1]:.3f}",
    )


def _train(fit: Any, tables: dict[str, Any]) -> tuple[float, float]:
    """The time to fit a tree, and the accuracy of the plain vote of its 20 best."""
    (library, held_masses), (asked, asked_masses) = tables.values()
    fit(library[:5])
    start = time.perf_counter()
    tree = fit(library)
    seconds = time.perf_counter() - start
    words = [tree.words(descriptors, adaptive=True) for descriptors in [*library, *asked]]
    vectors = matrix((one.nodes, one.a * np.sqrt(tree.coefficients[one.nodes])) for one in words)
    scores = (vectors[len(library) :] @ vectors[: len(library)].T).toarray()
    for_mass = held_masses[np.argsort(-scores)[:, :20]].mean(axis=1) > held_masses.mean()
    return seconds, (for_mass[asked_masses].mean() + (~for_mass[~asked_masses]).mean()) / 2


def _by_sklearn(regions: Sequence[NDArray[np.uint8]]) -> VocabularyTree:
    """The same tree, with the same random starts and as many iterations."""
    from sklearn.cluster import KMeans

    points = np.concatenate(regions).astype(np.float32)
    centres, first_child, level = [np.zeros(128)], [], [np.arange(len(points))]
    for _ in range(6):
        next_level = []
        for members in level:
            first_child.append(len(centres))
            if len(members) > 10:
                found = KMeans(10, init="random", n_init=1, max_iter=12, random_state=0).fit(points[members])
                centres += list(found.cluster_centers_)
                next_level += [members[found.labels_ == child] for child in range(10)]
        level = next_level
    first_child += [len(centres)] * (len(level) + 1)
    tree = VocabularyTree(
        np.rint(centres).astype(np.uint8), np.array(first_child), np.ones(len(centres), np.float32), 6
    )
    visited = np.concatenate([tree.words(region, adaptive=False).nodes for region in regions])
    return replace(tree, coefficients=idf(len(regions), np.bincount(visited, minlength=len(centres))))
