"""`likecase evaluate nodules` and `likecase train-nodule-network`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from likecase.cli.context import counting
from likecase.cli.output import print_table, say, warn
from likecase.errors import LikecaseError
from likecase.kinds.nodules.rows import read_nodules
from likecase.tables.rows import sound


def evaluate_nodules(
    library: Annotated[Path, typer.Argument(help="A table of rated nodules to search.")],
    queries: Annotated[
        Path | None, typer.Argument(help="A table of other patients' rated nodules. Without it, LIBRARY is split.")
    ] = None,
    held_out_share: Annotated[
        float, typer.Option("--held-out", min=0, max=1, help="The share of patients that a split makes queries.")
    ] = 0.25,
    out: Annotated[Path, typer.Option(help="The folder for nodules.html and nodules.json.")] = Path("evaluation"),
) -> None:
    """Measure search and vote on lung nodules, beside size alone and chance."""
    from likecase.evaluation.nodules import report
    from likecase.evaluation.nodules.experiments import evaluate
    from likecase.kinds.mammography.labelled import held_out

    cases = sound(read_nodules(library, labelled=True))
    asked = sound(read_nodules(queries, labelled=True)) if queries else []
    if not queries:
        asked = [row for row in cases if held_out(row.patient, held_out_share)]
        cases = [row for row in cases if not held_out(row.patient, held_out_share)]
    out.mkdir(parents=True, exist_ok=True)
    # The passing library holds patients' data, so it stays in the folder that the user chose.
    with TemporaryDirectory(dir=out) as scratch:
        result = evaluate(cases, asked, Path(scratch), warn)
    figures = report.table(result)
    print_table(figures.header, figures.rows)
    say(f"The page is {report.write(result, out)}")


def train_nodule_network(
    table: Annotated[Path, typer.Argument(help="A table of rated nodules, each in a tight box.")],
    out: Annotated[Path, typer.Option(help="The folder for network.onnx and calibration.json.")],
    steps: Annotated[int, typer.Option(min=1, help="The steps for each member of the ensemble.")] = 2400,
) -> None:
    """Train the lung nodule network that ships with Likecase. For developers: a node never needs this."""
    try:
        from likecase.training.nodules.ensemble import FOLDS, train
    except ModuleNotFoundError as error:
        raise LikecaseError(f"training needs {error.name}: install likecase with its `train` extra") from None

    rows = sound(read_nodules(table, labelled=True))
    out.mkdir(parents=True, exist_ok=True)
    with counting("Training", FOLDS * steps) as advance:
        for _ in train(rows, out, steps):
            advance(1)
    say(f"Trained on {len(rows):,} nodules of {len({row.patient for row in rows}):,} patients: see {out}")
