"""Lays out an evaluation of regions as tables, plots and a gallery."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_curve

from likecase.evaluation.page import Picture, Section, Table, picture, plot, write_page
from likecase.evaluation.regions.experiments import DEFAULT, RegionEvaluation
from likecase.evaluation.regions.froc import Froc
from likecase.evaluation.regions.malignancy import LOW_VOTE, MalignancyScores
from likecase.evaluation.regions.measures import DEPTH, MethodRun, reliability
from likecase.kinds.mammography.features import unpack_patch
from likecase.mammo.patches import Patch, view
from likecase.mammo.version import encoder_version
from likecase.search.vote_records import write_shipped

GALLERY_ROWS = 3
_AT_DEPTH = (f"Precision@{DEPTH}", f"Accuracy@{DEPTH}", "ms a query")


def write(result: RegionEvaluation, folder: Path) -> Path:
    def scores(runs: Mapping[str, MethodRun] | Mapping[int, MethodRun]) -> dict[str, object]:
        return {str(name): run.scores for name, run in runs.items()}

    figures = {
        "encoder": encoder_version(),
        "library": len(result.library),
        "queries": len(result.queries),
        "methods": scores(result.methods),
        "likeness": result.likeness,
        "changes": scores(result.changes),
        "mixes": scores(result.mixes),
        "sizes": {size: scores(runs) for size, runs in result.sizes.items()},
        "depths": scores(result.depths),
        "proposals": result.proposals,
        "malignancy": result.malignancy,
    }
    write_shipped(folder / "calibrations.json", result.calibrations)
    return write_page(folder, "regions", "Likecase: regions of mammograms", list(_sections(result)), figures)


def _votes_table(title: str, runs: Mapping[str, MethodRun]) -> Table:
    header = [title, "Accuracy", "Sensitivity", "Specificity", "AUC", "Precision@5", "Calibration error", "Abstentions"]
    rows = []
    for name, run in runs.items():
        s = run.scores
        vote = [s.accuracy.total, s.accuracy.mass, s.accuracy.normal, s.auc]
        rows.append([name, *vote, s.precision[5].total, s.calibration_error.value, s.abstentions])
    return Table(header, rows)


def _sections(result: RegionEvaluation) -> Iterator[Section]:
    yield Section(
        "The vote",
        f"{len(result.queries):,} queries against {len(result.library):,} regions of other patients. Both classes "
        "weigh the same in every figure, and an abstention counts as wrong. Brackets hold 95% intervals by bootstrap "
        "over patients. Patients that the encoder was trained on flatter it as queries.",
        [_votes_table("Method", result.methods)],
        [_plots(result.methods)],
    )
    if result.malignancy:
        yield _malignancy(result.malignancy)
    likeness = [[trait, shared.retrieved, shared.random] for trait, shared in result.likeness.items()]
    yield Section(
        "Do the matches look like the query?",
        "How often the masses among a mass's first five matches share a trait with it.",
        [Table(["Trait", "Retrieved masses", "Random masses"], likeness)],
    )
    if result.changes:
        tables = [_votes_table("Queries", result.changes), _votes_table("Masses to normals", result.mixes)]
        yield Section("Robustness", "The default method, with the queries or the library's mix changed.", tables)
    if result.proposals:
        yield _proposals(result.proposals)
    yield Section("Table I: retrieval precision", tables=[_by_k(result.methods, "precision")])
    yield Section(
        "Table II: classification accuracy",
        "The weighted vote of the first K matches, corrected for the library's mix.",
        [_by_k(result.methods, "accuracy_at")],
    )
    if result.sizes:
        rows = [[size, name, *_at_depth(run)] for size, runs in result.sizes.items() for name, run in runs.items()]
        yield Section("Table III: library size", tables=[Table(["Regions", "Method", *_AT_DEPTH], rows)])
        rows = [[depth, *_at_depth(run)] for depth, run in result.depths.items()]
        yield Section("Table IV: tree depth", "VocTree+AdaptWeight.", [Table(["L", *_AT_DEPTH], rows)])
    for title, right in (("Right answers", True), ("Wrong answers", False)):
        yield Section(title, "Queries drawn at random, each with its first matches.", (), list(_gallery(result, right)))


def _plots(methods: Mapping[str, MethodRun]) -> list[Picture]:
    roc = {name: roc_curve(run.is_mass, np.nan_to_num(run.votes, nan=0.5))[:2] for name, run in methods.items()}
    _, votes, masses = reliability(methods[DEFAULT].is_mass, methods[DEFAULT].votes)
    return [
        plot("ROC", "1 - specificity", "Sensitivity", roc),
        plot("Calibration", "Mass vote", "Share of masses", {DEFAULT: (votes, masses)}, diagonal=True),
    ]


def _malignancy(scores: MalignancyScores) -> Section:
    rows: list[list[object]] = [
        ["AUC by lesion", scores.auc],
        ["AUC with each view alone", scores.auc_of_one_view],
        [f"AUC on the {scores.assessed} lesions with a BI-RADS category", scores.auc_where_assessed],
        ["The radiologists' BI-RADS on those", scores.birads_auc],
        ["Calibration error", scores.calibration_error],
        [f"Cancers with a vote under {LOW_VOTE:.0%}", scores.cancers_voted_low],
        ["Cancers with a vote of 50% or less", scores.cancers_voted_benign],
        ["Benign masses with a vote over 50%", scores.benign_voted_malignant],
        ["Lesions without a vote", scores.without_vote],
    ]
    truth, votes, plots = np.array(scores.truth), np.array(scores.votes), []
    if 0 < scores.cancers < scores.lesions:
        roc = {"Malignancy vote": roc_curve(truth, np.nan_to_num(votes, nan=0.5))[:2]}
        calibration = {"Malignancy vote": reliability(truth, votes)[1:]}
        plots.append(plot("ROC", "1 - specificity", "Sensitivity", roc))
        plots.append(plot("Calibration", "Malignancy vote", "Share of cancers", calibration, diagonal=True))
    return Section(
        "Benign or malignant",
        f"{scores.lesions:,} lesions, of which {scores.cancers:,} are cancers. Masses of one patient and side are one "
        "lesion where each view has a single one. A lesion without a vote counts as 50% in an AUC; chance is 0.5.",
        [Table(["Measure", "Figure"], rows)],
        [plots],
    )


def _proposals(froc: Froc) -> Section:
    curve = list(froc.found), [found.value for found in froc.found.values()]
    return Section(
        "Regions found unasked",
        f"At the score from which the node shows a region, it finds {froc.found_as_shown:.1%} of masses with "
        f"{froc.false_marks_as_shown:.2f} false marks an image. A mark on a mass that the table omits counts as false.",
        [Table(["False marks an image", "Masses found"], [[f"{rate:g}", found] for rate, found in froc.found.items()])],
        [[plot("FROC", "False marks an image", "Masses found", {"Proposals": curve})]],
    )


def _by_k(methods: Mapping[str, MethodRun], measure: str) -> Table:
    rows = [
        [k, name, figure.mass, figure.normal, figure.total]
        for name, run in methods.items()
        for k, figure in getattr(run.scores, measure).items()
    ]
    return Table(["K", "Method", "Mass", "Normal", "Total"], sorted(rows, key=lambda row: row[0]))


def _at_depth(run: MethodRun) -> list[object]:
    return [run.scores.precision[DEPTH].total, run.scores.accuracy_at[DEPTH].total, f"{1000 * run.scores.seconds:.1f}"]


def _gallery(result: RegionEvaluation, right: bool) -> Iterator[list[Picture]]:
    def shown(patch: Patch, *caption: str) -> Picture:
        return picture(view(patch, 2, 150), ", ".join(filter(None, caption)).replace("_", " "))

    run, rng = result.methods[DEFAULT], np.random.default_rng(0)
    materials = {draft.case.id: draft.material for draft in result.library}
    for is_mass in (True, False):
        for row in rng.permutation(np.flatnonzero((run.right == right) & (run.is_mass == is_mass)))[:GALLERY_ROWS]:
            outcome, query = run.results[row], result.queries[row].region
            vote = f"mass vote {outcome.mass_vote:.0%}" if outcome.vote.tallies else "no vote"
            yield [
                shown(result.queries[row].patch, f"Query {query.id}: {query.label}", query.shape, query.margins, vote),
                *(shown(unpack_patch(materials[m.id]), m.label, m.shape, m.margins) for m in outcome.matches[:6]),
            ]
