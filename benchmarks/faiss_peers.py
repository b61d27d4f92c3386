"""The indexes of faiss over a library's vectors, each with the least effort that reaches a given recall."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from benchmarks.measuring import median_time
from likecase.library.segments import Floats

TOP, PASSES = 20, 5
KINDS = {
    "exact scan": "Flat",
    "IVF": "IVF{lists},Flat",
    "IVF SQ8": "IVF{lists},SQ8",
    "IVF SQ8, refined": "IVF{lists},SQ8,RFlat",
    "IVF PQ fast scan, refined": "IVF{lists},PQ32x4fsr,RFlat",
    "HNSW": "HNSW32",
}
"""The strings of the index factory, by the peer's name."""
MOST_EFFORT = 160


@dataclass(frozen=True)
class Tuned:
    seconds: float
    recall: float
    setting: str


def recall(found: Iterable[Iterable[int]], exact: Iterable[Iterable[int]]) -> float:
    """The mean share of each query's exact best that were found."""
    return statistics.mean(len(set(best).intersection(one)) / TOP for one, best in zip(found, exact, strict=True))


def _padded(vectors: Floats) -> Floats:
    """The vector instructions of faiss need a length that divides evenly."""
    return np.pad(vectors, ((0, 0), (0, -vectors.shape[1] % 32)))


def _path(folder: Path, kind: str) -> Path:
    return folder / f"{KINDS[kind].format(lists='')}.faiss"


def is_built(folder: Path) -> bool:
    return all(_path(folder, kind).exists() for kind in KINDS)


def build(folder: Path, vectors: Floats) -> None:
    """Write every kind of index that the folder lacks. The inverted files share one set of centres."""
    vectors, lists, centres = _padded(vectors), 2 ** round(math.log2(4 * math.sqrt(len(vectors)))), None
    sample = vectors[:: max(len(vectors) // (40 * lists), 1)].copy()
    for kind in (kind for kind in KINDS if not _path(folder, kind).exists()):
        index = faiss.index_factory(vectors.shape[1], KINDS[kind].format(lists=lists))
        inverted = faiss.try_extract_index_ivf(index)
        if inverted and centres is not None:
            inverted.quantizer.add(centres)
        index.train(sample)
        if inverted:
            centres = inverted.quantizer.reconstruct_n(0, lists)
        index.add(vectors)
        faiss.write_index(index, str(_path(folder, kind)))


def exact_best(folder: Path, queries: Floats) -> list[list[int]]:
    return faiss.read_index(str(_path(folder, "exact scan"))).search(_padded(queries), TOP)[1].tolist()


def tuned(folder: Path, kind: str, queries: Floats, exact: Sequence[Sequence[int]], wanted: float) -> Tuned:
    """The quickest setting of one kind that reaches the wanted recall, or else the one that comes nearest."""
    index, queries = faiss.read_index(str(_path(folder, kind))), _padded(queries)
    search, one_by_one = partial(index.search, k=TOP), list(queries[:, None])
    if kind == "exact scan":
        return Tuned(median_time(search, one_by_one[:50]), 1, "")

    def recall_with(parameter: str, effort: int) -> float:
        faiss.ParameterSpace().set_index_parameter(index, parameter, effort)
        return recall(search(queries)[1].tolist(), exact)

    tried = []
    for variant, parameter in _variants(index):
        effort = bisect_left(range(MOST_EFFORT), wanted, lo=1, key=partial(recall_with, parameter))
        reached = recall_with(parameter, effort)
        tried.append(Tuned(median_time(search, one_by_one * PASSES), reached, f"{parameter} {effort}{variant}"))
    return min(tried, key=lambda one: (-min(one.recall, wanted), one.seconds))


def _variants(index: Any) -> Iterator[tuple[str, str]]:
    """Put the index into each of its variants in turn. Yields that in words, and the parameter that sets the effort."""
    if not (inverted := faiss.try_extract_index_ivf(index)):
        yield "", "efSearch"
        return
    inverted.own_fields, flat, graph = False, inverted.quantizer, faiss.IndexHNSWFlat(index.d, 32)
    graph.add(flat.reconstruct_n(0, flat.ntotal))
    for beam, factor in product((0, 16, 32), (2, 5, 10) if isinstance(index, faiss.IndexRefine) else (0,)):
        inverted.quantizer, graph.hnsw.efSearch, words = graph if beam else flat, beam, ""
        if beam:
            words = f", centres by HNSW {beam}"
        if factor:
            index.k_factor, words = factor, f"{words}, {factor * TOP} refined"
        yield words, "nprobe"
