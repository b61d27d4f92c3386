"""Scores the search for regions on labelled cases, with the experiments of Jiang et al. 2015 and some of our own."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from likecase.cases import Region
from likecase.errors import UnusableError
from likecase.evaluation.regions import baselines
from likecase.evaluation.regions.froc import Froc, JudgedImage, froc
from likecase.evaluation.regions.malignancy import MalignancyScores, score_malignancy
from likecase.evaluation.regions.measures import MethodRun, TraitAgreement, likeness
from likecase.evaluation.regions.methods import EncodedQuery, Library, TrainedLibrary, run_baseline
from likecase.evaluation.regions.perturbations import PERTURBATIONS, Perturbation
from likecase.kinds.mammography.features import prepare_region
from likecase.kinds.mammography.labelled import by_image
from likecase.kinds.mammography.lesions import known_lesions
from likecase.kinds.mammography.rows import RegionRow
from likecase.kinds.mammography.voting import outcome_of
from likecase.mammo.patches import Mammogram
from likecase.mammo.proposals import RESCORED_CANDIDATES, propose
from likecase.search.vote_records import Calibration
from likecase.search.voting import MIN_CASES_OF_A_CLASS
from likecase.settings import MammographySettings

DEFAULT = "Default (fused)"
DEPTHS = (3, 4, 5, 6, 7)
NORMALS_PER_MASS = (1, 100)


@dataclass
class RegionEvaluation:
    library: Library
    queries: Sequence[EncodedQuery]
    methods: dict[str, MethodRun] = field(default_factory=dict)
    likeness: dict[str, TraitAgreement] = field(default_factory=dict)
    changes: dict[str, MethodRun] = field(default_factory=dict)
    mixes: dict[str, MethodRun] = field(default_factory=dict)
    sizes: dict[int, dict[str, MethodRun]] = field(default_factory=dict)
    depths: dict[int, MethodRun] = field(default_factory=dict)
    proposals: Froc | None = None
    malignancy: MalignancyScores | None = None
    calibrations: dict[str, Calibration] = field(default_factory=dict)


def evaluate(
    library_rows: Sequence[RegionRow],
    query_rows: Sequence[RegionRow],
    parts: Collection[str],
    scratch: Path,
    announce: Callable[[str], None],
) -> RegionEvaluation:
    """Scores the node's three methods, and those of "robustness", "proposals" and "paper" that are in `parts`."""
    _check(library_rows, query_rows)
    announce("Describing the regions")
    library = []
    for mammogram, regions in by_image(library_rows):
        library += [prepare_region(region, "", mammogram.patch(region.box)) for region in regions]
    queries = [query for mammogram, regions in by_image(query_rows) for query in _queries(mammogram, regions)]
    result = RegionEvaluation(library, queries)

    announce("Searching")
    node = TrainedLibrary(library, scratch, MammographySettings())
    result.methods["Chance"] = run_baseline(baselines.chance, library, queries)
    if "paper" in parts:
        announce("Running the paper's experiments")
        _paper(result, node, scratch)
    else:
        result.methods["VocTree+AdaptWeight"] = node.run(queries, "tree")
    result.methods |= {"Encoder": node.run(queries, "encoder"), DEFAULT: node.run(queries, "fused")}
    for trait in ("shape", "margins", "pathology"):
        result.likeness[trait] = likeness(result.methods[DEFAULT].results, [draft.case for draft in library], trait)
    result.malignancy = _malignancy(node, queries)
    result.calibrations = node.calibrations()

    if "robustness" in parts:
        announce("Changing the queries and the library's mix")
        for name, change in PERTURBATIONS.items():
            result.changes[name] = node.run(list(_changed(query_rows, change)), "fused")
        for ratio in NORMALS_PER_MASS:
            if mixed := _mixed(library, ratio):
                result.mixes[f"1:{ratio}"] = TrainedLibrary(mixed, scratch, MammographySettings()).run(queries, "fused")
    if "proposals" in parts:
        announce("Proposing regions")
        images = by_image(query_rows)
        result.proposals = froc([JudgedImage.of(known, propose(image, RESCORED_CANDIDATES)) for image, known in images])
    return result


def _check(library: Sequence[RegionRow], queries: Sequence[RegionRow]) -> None:
    for name, rows, least in (("library", library, MIN_CASES_OF_A_CLASS), ("queries", queries, 1)):
        masses = sum(row.label == "mass" for row in rows)
        if min(masses, len(rows) - masses) < least:
            raise UnusableError(
                f"{masses} masses and {len(rows) - masses} normals are too few for the {name}: it takes {least} of each"
            )
    patients = {row.patient.id for row in library}
    if shared := next((row for row in queries if row.patient.id in patients), None):
        raise UnusableError(f"line {shared.line} of the queries: that patient is in the library too")


def _malignancy(node: TrainedLibrary, queries: Sequence[EncodedQuery]) -> MalignancyScores | None:
    """The malignancy vote on the queries' masses with a known outcome, if there are any."""
    if not (lesions := known_lesions((query.region, query) for query in queries if outcome_of(query.region))):
        return None
    regions, alone = [[view.region for view in views] for views in lesions], ([v] for views in lesions for v in views)
    return score_malignancy(regions, list(map(node.malignancy, lesions)), list(map(node.malignancy, alone)))


def _queries(mammogram: Mammogram, regions: Sequence[Region]) -> list[EncodedQuery]:
    return [EncodedQuery.of(region, mammogram.patch(region.box)) for region in regions]


def _changed(rows: Sequence[RegionRow], change: Perturbation) -> Iterator[EncodedQuery]:
    rng = np.random.default_rng(0)
    for mammogram, regions in by_image(rows):
        image, boxes = change(rng, mammogram.image, [region.box for region in regions])
        changed = Mammogram(image)
        # A box that barely touched the image can be moved off it.
        pairs = zip(regions, boxes, strict=True)
        moved = [replace(region, box=box) for region, box in pairs if changed.extent.overlap(box)]
        yield from _queries(changed, moved)


def _paper(result: RegionEvaluation, node: TrainedLibrary, scratch: Path) -> None:
    """Adds the paper's Tables I to IV to the result."""
    library, queries = result.library, result.queries

    def tree(cases: Library, **settings: object) -> MethodRun:
        return TrainedLibrary(cases, scratch, MammographySettings.model_validate(settings)).run(queries, "tree")

    def compared(cases: Library, default: TrainedLibrary) -> dict[str, MethodRun]:
        return {
            "NMI": run_baseline(baselines.mutual_information, cases, queries),
            "BoW": run_baseline(baselines.bag_of_words, cases, queries),
            "VocTree": tree(cases, adaptive_weights=False),
            "VocTree+AdaptWeight": default.run(queries, "tree"),
            DEFAULT: default.run(queries, "fused"),
        }

    for divisor in (4, 2):
        part = _shuffled(library)[: len(library) // divisor]
        if len({draft.case.label for draft in part}) == 2:
            result.sizes[len(part)] = compared(part, TrainedLibrary(part, scratch, MammographySettings()))
    whole = result.sizes[len(library)] = compared(library, node)
    result.methods["VocTree+AdaptWeight, DoG keypoints"] = tree(library, keypoints="dog")
    result.methods |= {name: run for name, run in whole.items() if name != DEFAULT}
    for depth in DEPTHS:
        usual = depth == MammographySettings().depth
        result.depths[depth] = whole["VocTree+AdaptWeight"] if usual else tree(library, depth=depth)


def _mixed(library: Library, normals_per_mass: int) -> Library:
    """The largest part of the library that has this mix, or nothing if that is too small to vote."""
    masses, normals = ([d for d in _shuffled(library) if d.case.label == label] for label in ("mass", "normal"))
    count = min(len(masses), len(normals) // normals_per_mass)
    return masses[:count] + normals[: count * normals_per_mass] if count >= MIN_CASES_OF_A_CLASS else []


def _shuffled(library: Library) -> Library:
    return [library[number] for number in np.random.default_rng(0).permutation(len(library))]
