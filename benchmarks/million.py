"""The default search at a million regions, beside an exact scan by faiss and beside itself at ten thousand."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measuring import Bench, Cost, Row, isolated, median_time, timed
from benchmarks.regions import Variants, queries
from likecase.cases import Patient
from likecase.kinds.engine import Engine
from likecase.kinds.mammography.features import Query
from likecase.library.generations import Generation


def run(bench: Bench) -> Iterator[Row]:
    variants, asked = Variants(bench), queries(bench)
    small, large = bench.sized(10_000), bench.sized(1_000_000)
    homes = {size: variants.library(size) for size in (small, large)}
    (at_small, small_memory), (at_large, memory) = (isolated(_ours, home, asked) for home in homes.values())
    at_small |= _changes(bench, homes[small])
    at_large |= _changes(bench, homes[large])
    scan = Cost(*isolated(_faiss, homes[large], asked))

    work, ours = f"Default search, {large:,} regions", Cost(at_large["search"], memory)
    yield Row(work, ours, "faiss, exact scan", scan, f"{at_large['recall']:.1%} of our exhaustive top 20")
    yield Row(work, ours, f"Likecase at {small:,}", Cost(at_small["search"], small_memory))
    yield Row(
        f"Add one case to {large:,}", Cost(at_large["add"]), f"Likecase at {small:,}", Cost(at_small["add"]), "synced"
    )
    yield Row(f"Remove one case from {large:,}", Cost(at_large["remove"]), note="one from the middle, synced")
    yield Row(f"Tree alone, {large:,} regions", Cost(at_large["tree"]), note="exact")
    on_disk = (homes[large] / "library/data.mdb").stat().st_size / large
    yield Row(
        f"Open {large:,} regions and search",
        Cost(at_large["ready"]),
        note=f"{on_disk:,.0f} bytes a case, without crops",
    )


def _ours(home: Path, asked: Sequence[Query]) -> dict[str, float]:
    start = time.perf_counter()
    regions = Engine(home / "library").regions
    regions.search(asked[0])
    figures = {"ready": time.perf_counter() - start}
    exhaustive = [set(regions.search(query, exhaustive=True).case_ids) for query in asked]
    figures["search"] = median_time(regions.search, asked)
    shared = [
        len(best.intersection(regions.search(q).case_ids)) / 20 for q, best in zip(asked, exhaustive, strict=True)
    ]
    figures["recall"] = statistics.mean(shared)
    figures["tree"] = median_time(lambda query: regions.search(query, method="tree"), asked[:30])
    return figures


def _changes(bench: Bench, home: Path) -> dict[str, float]:
    regions, variants, figures = Engine(home / "library").regions, Variants(bench), {}
    drafts = next(variants.batches(0, 50))
    extra = [replace(d, case=replace(d.case, id=f"extra {d.case.id}", patient=Patient("extra"))) for d in drafts]
    figures["add"] = median_time(lambda draft: regions.update([draft]), extra)
    regions.update(remove=[draft.case.id for draft in extra])
    with regions.transaction() as transaction:
        middle = int(next(transaction.records(transaction.state.count() // 2)).case.id.removeprefix("R"))
    figures["remove"] = timed(regions.update, (), [f"R{middle}"])
    regions.update(next(variants.batches(middle, middle + 1)))
    return figures


def _faiss(home: Path, asked: Sequence[Query]) -> float:
    import faiss

    index = faiss.IndexFlatIP(len(asked[0].encoding.vector))
    with Engine(home / "library").regions.transaction() as transaction:
        for segment in Generation(transaction).inverted("vectors").segments():
            index.add(np.ascontiguousarray(segment.values))
    return median_time(lambda query: index.search(query.encoding.vector[None], 20), asked)
