"""A million regions: the vector search beside faiss, and the whole default search beside itself at ten thousand."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import faiss_peers
from benchmarks.faiss_peers import PASSES, TOP, recall
from benchmarks.measuring import Bench, Cost, Row, isolated, median_time, timed
from benchmarks.regions import BUILDING_BATCH, Variants, queries
from likecase.cases import Patient
from likecase.kinds.engine import Engine
from likecase.kinds.mammography.features import Query
from likecase.library import selection
from likecase.library.generations import Generation
from likecase.library.segments import Floats, Numbers
from likecase.search.fused import vector_scores


def run(bench: Bench) -> Iterator[Row]:
    variants, asked = Variants(bench), queries(bench)
    small, large = bench.sized(10_000), bench.sized(1_000_000)
    homes = {size: variants.library(size) for size in (small, large)}
    if not faiss_peers.is_built(homes[large]):
        faiss_peers.build(homes[large], variants.library_vectors(large))
    yield from _vector_rows(homes[large], large, np.array([query.encoding.vector for query in asked]))

    (at_small, small_memory), (at_large, memory) = (isolated(_default, home, asked) for home in homes.values())
    at_small |= _changes(variants, homes[small])
    at_large |= _changes(variants, homes[large])
    at_fewer, note = f"Likecase at {small:,}", f"{at_large['recall']:.1%} of our exhaustive top {TOP}"
    work, ours = f"Default search with its vote, {large:,} regions", Cost(at_large["search"], memory)
    yield Row(work, ours, at_fewer, Cost(at_small["search"], small_memory), note)
    yield Row("The same for masses, with malignancy", Cost(at_large["mass"]), at_fewer, Cost(at_small["mass"]))
    yield Row(f"Add one case to {large:,}", Cost(at_large["add"]), at_fewer, Cost(at_small["add"]), "synced")
    yield Row(f"Remove one case from {large:,}", Cost(at_large["remove"]), note="one from the middle, synced")
    yield Row(f"Tree alone, {large:,} regions", Cost(at_large["tree"]), note="exact")
    on_disk = (homes[large] / "library/data.mdb").stat().st_size / large
    note = f"{on_disk:,.0f} bytes a case, without crops"
    yield Row(f"Open {large:,} regions and search", Cost(at_large["ready"]), note=note)


def _vector_rows(home: Path, size: int, vectors: Floats) -> Iterator[Row]:
    exact = faiss_peers.exact_best(home, vectors)
    (seconds, found), memory = isolated(_by_vector, home, vectors)
    reached = recall(found, exact)
    for kind in faiss_peers.KINDS:
        peer, their_memory = isolated(faiss_peers.tuned, home, kind, vectors, exact, reached)
        note = "; ".join(filter(None, [f"recall {reached:.1%} against {peer.recall:.1%}", peer.setting]))
        work = f"Vector search, {size:,} regions"
        yield Row(work, Cost(seconds, memory), f"faiss, {kind}", Cost(peer.seconds, their_memory), note)


def _by_vector(home: Path, vectors: Floats) -> tuple[float, list[list[int]]]:
    """The time from a vector to the numbers and scores of the best, and the places of those among the variants."""
    regions = Engine(home / "library").regions
    with regions.transaction() as cases:
        live, quantizer = Generation(cases), regions.image_models(cases).quantizer

        def search(vector: Floats) -> Numbers:
            return selection.best(*vector_scores(live, quantizer, vector), TOP)[0]

        found = [_places(cases.record(number).case.id for number in search(vector).tolist()) for vector in vectors]
        return median_time(search, list(vectors) * PASSES), found


def _places(case_ids: Iterable[str]) -> list[int]:
    return [int(case_id.removeprefix("R")) for case_id in case_ids]


def _default(home: Path, asked: Sequence[Query]) -> dict[str, float]:
    start = time.perf_counter()
    regions = Engine(home / "library").regions
    regions.search(asked[0])
    figures = {"ready": time.perf_counter() - start}
    exhaustive, found = ([regions.search(query, exhaustive=whole) for query in asked] for whole in (True, False))
    figures["recall"] = recall(*([_places(one.case_ids) for one in results] for results in (found, exhaustive)))
    figures["search"] = median_time(regions.search, asked)
    figures["mass"] = median_time(
        regions.search, [q for q, one in zip(asked, found, strict=True) if one.result.comparisons]
    )
    figures["tree"] = median_time(lambda query: regions.search(query, method="tree"), asked[:30])
    return figures


def _changes(variants: Variants, home: Path) -> dict[str, float]:
    regions, figures = Engine(home / "library").regions, {}
    drafts = next(variants.batches(0, 50))
    extra = [replace(d, case=replace(d.case, id=f"extra {d.case.id}", patient=Patient("extra"))) for d in drafts]
    figures["add"] = median_time(lambda draft: regions.update([draft]), extra)
    regions.update(remove=[draft.case.id for draft in extra])
    with regions.transaction() as cases:
        size = cases.state.count()
        (middle,) = _places([next(cases.records(size // 2)).case.id])
    figures["remove"] = timed(regions.update, (), [f"R{middle}"])
    first = middle - middle % BUILDING_BATCH
    regions.update([next(variants.batches(first, size, BUILDING_BATCH))[middle - first]])
    return figures
