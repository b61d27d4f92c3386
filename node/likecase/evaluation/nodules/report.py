"""The nodule evaluation as a table and a page."""

from pathlib import Path

from likecase.evaluation.nodules.experiments import LOOSE_SCALES, LOOSE_SHIFT, Evaluation
from likecase.evaluation.page import Section, Table, write_page


def table(result: Evaluation) -> Table:
    rows = [
        [name, str(one.auc), str(one.middle_auc), str(one.trait_agreement), one.abstentions]
        for name, one in result.methods.items()
    ]
    return Table(["Method", "AUC", "AUC, 8-20 mm", "Trait agreement", "No vote"], rows)


def write(result: Evaluation, out: Path) -> Path:
    """Writes nodules.html and nodules.json, and returns the first."""
    text = (
        f"{result.queries:,} queries against {result.library:,} nodules of other patients, with 95% intervals over "
        "patients. AUC is that of the vote, for nodules that radiologists rated suspicious against those that they "
        "rated unsuspicious; no vote counts as 50%. Trait agreement is the share of the first five matches with the "
        "query's attenuation, margins and calcification, with every value counting alike. Loose boxes are "
        f"{LOOSE_SCALES[0]:g} to {LOOSE_SCALES[1]:g} times as large, and up to {LOOSE_SHIFT:.0%} off centre. The "
        "shipped network has seen half of LIDC-IDRI's patients, and figures on those are too good."
    )
    return write_page(out, "nodules", "Lung nodules", [Section("Search and vote", text, [table(result)])], result)
