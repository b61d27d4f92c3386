"""`likecase evaluate regions`."""

from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from likecase.cli.output import print_table, say, warn


class Part(StrEnum):
    ROBUSTNESS = "robustness"
    PROPOSALS = "proposals"
    PAPER = "paper"


def evaluate_regions(
    library: Annotated[Path, typer.Argument(help="A table of labelled regions to search.")],
    queries: Annotated[
        Path | None, typer.Argument(help="A table of other patients' labelled regions. Without it, LIBRARY is split.")
    ] = None,
    held_out_share: Annotated[
        float, typer.Option("--held-out", min=0, max=1, help="The share of patients that a split makes queries.")
    ] = 0.25,
    skip: Annotated[list[Part] | None, typer.Option(help="A slow part to leave out. May be repeated.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for regions.html and regions.json.")] = Path("evaluation"),
) -> None:
    """Measure search, vote and proposals on regions of mammograms, beside the paper's methods and chance."""
    from likecase.evaluation.regions import report
    from likecase.evaluation.regions.experiments import evaluate
    from likecase.kinds.mammography.labelled import held_out, read_labelled

    cases = read_labelled(library)
    if queries:
        asked = read_labelled(queries)
    else:
        asked = [row for row in cases if held_out(row.patient, held_out_share)]
        cases = [row for row in cases if not held_out(row.patient, held_out_share)]
    out.mkdir(parents=True, exist_ok=True)
    # The passing libraries hold patients' data, so they stay in the folder that the user chose.
    with TemporaryDirectory(dir=out) as scratch:
        result = evaluate(cases, asked, set(Part) - set(skip or ()), Path(scratch), warn)
    page = report.write(result, out)
    rows = []
    for name, run in result.methods.items():
        figures = run.scores.accuracy.total, run.scores.auc, run.scores.precision[5].total
        rows.append([name, *(f"{figure.value:.3f}" for figure in figures)])
    print_table(["Method", "Accuracy", "AUC", "Precision@5"], rows)
    if scores := result.malignancy:
        say(f"Malignancy AUC by lesion: {scores.auc}. The radiologists' BI-RADS: {scores.birads_auc}.")
    say(f"The page is {page}")
