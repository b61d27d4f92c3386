"""The evaluation of exams, in words, tables and curves."""

from pathlib import Path

from likecase.evaluation.exams.experiments import RECALLS, Comparison, ExamEvaluation
from likecase.evaluation.exams.systems import PAPER_VARIANTS, SUMMARIES, paper_system
from likecase.evaluation.page import Section, Table, plot, write_page

_MEASURES = (
    "Finding nDCG@10: a match's gain is the Jaccard overlap of its findings with the query's, averaged over the "
    "queries that have a finding and then over findings. Vote AUC: for each finding, the AUC of the share of the ten "
    "matches that have it, and then the mean. A patient fills one place at most, and no query meets its own fold. "
    "MAP ranks every exam that has a class, and counts those of the query's class as relevant. The best constant "
    "answer is one list for all queries, chosen with their truth in hand, and may repeat a patient."
)
_TRUTH = {
    "table": "Findings come from the truth table, which no model saw.",
    "reports": "No truth table was given, so findings come from the reports by the terminology. They are "
    "model-labelled, and the search learns from the same reading: search by report is then scored against itself.",
}
_PLOTTED = ("default", *(paper_system(text, "unsup").name for text in ("", "text3", "text6")), "random")


def comparisons(result: ExamEvaluation) -> dict[str, Comparison]:
    named = {"Search by image alone": result.by_image, "Search by report": result.by_report}
    return {title: comparison for title, comparison in named.items() if comparison}


def score_table(comparison: Comparison) -> Table:
    rows = [[name, s.ndcg, s.vote_auc, s.mean_average_precision] for name, s in comparison.scores.items()]
    width = 4 if comparison.scores["random"].precisions else 3
    return Table(["System", "Finding nDCG@10", "Vote AUC", "MAP"][:width], [row[:width] for row in rows])


def truth_note(result: ExamEvaluation) -> str:
    return _TRUTH[result.truth]


def write_exams_page(folder: Path, result: ExamEvaluation) -> Path:
    joining = " A patient's reports are joined into one text." if result.plan.join_reports else ""
    sections = [Section("Measures", f"{truth_note(result)} {_MEASURES}{joining}")]
    for title, comparison in comparisons(result).items():
        size = f"{comparison.exams} exams of {comparison.patients} patients, in {comparison.folds} folds by patient."
        sections.append(Section(title, size, [score_table(comparison)]))
    sections += [*_votes(result), *_table_one(result), *_curves(result)]
    if result.left_out:
        sections.append(Section("Left out", tables=[Table(["Row and cause"], [[line] for line in result.left_out])]))
    return write_page(folder, "exams", "Likecase: search of chest CT exams", sections, result)


def _votes(result: ExamEvaluation) -> list[Section]:
    if not (scores := result.votes):
        return []
    pairs = zip(scores.calibrated, scores.raw, strict=True)
    rows = [[f"{one.level:.0%} or more", one.votes, one.right, raw.votes, raw.right] for one, raw in pairs]
    text = (
        "Each fold's library measures and calibrates its votes as a node would. A vote is right if the exam's report "
        f"affirms the term, at equal class weights. Voted on in some fold: {', '.join(scores.given) or 'nothing'}."
    )
    return [Section("The votes", text, [Table(["Vote", "Given", "Right", "Uncalibrated", "Right"], rows)])]


def _table_one(result: ExamEvaluation) -> list[Section]:
    if not (result.plan.whole_table and result.by_image and result.by_image.scores["random"].precisions):
        return []
    images, supervisors = result.by_image.scores, ["", *PAPER_VARIANTS, "class"]
    rows: list[list[object]] = [
        [summary.upper(), *(images[paper_system(by, summary).name].mean_average_precision for by in supervisors)]
        for summary in SUMMARIES
    ]
    if result.by_report:
        reports = result.by_report.scores
        rows.insert(0, ["Report", "", *(reports[variant].mean_average_precision for variant in PAPER_VARIANTS), ""])
    text = "MAP by class, for each kind of query and each supervision. The last column learns the library's classes."
    return [Section("Table 1 of Ramos et al.", text, [Table(["Query", "unsupervised", *supervisors[1:]], rows)])]


def _curves(result: ExamEvaluation) -> list[Section]:
    pictures = []
    for title, comparison in comparisons(result).items():
        curves = {
            name: (RECALLS, scores.precisions)
            for name, scores in comparison.scores.items()
            if scores.precisions and name in (*_PLOTTED, "text1", "text3")
        }
        if curves:
            pictures.append(plot(title, "Recall", "Precision", curves))
    text = "" if pictures else "These curves and MAP need classes: a diagnosis column, or --classes."
    return [Section("Precision and recall", text, pictures=[pictures])]
