"""`likecase train-encoder`."""

from pathlib import Path
from typing import Annotated

import typer

from likecase.cli.context import counting
from likecase.cli.output import say
from likecase.errors import LikecaseError

StepCount = Annotated[int, typer.Option(min=0, help="Training steps. With 0, the shipped network is kept.")]


def train_encoder(
    table: Annotated[Path, typer.Argument(help="A table of labelled regions that marks every mass in its images.")],
    out: Annotated[Path, typer.Option(help="The folder for the networks' files.")],
    pretrained: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The ImageNet weights, if not to be downloaded.")
    ] = None,
    held_out_share: Annotated[
        float, typer.Option("--held-out", min=0, max=1, help="The share of patients kept back for calibration.")
    ] = 0.1,
    encoder_steps: StepCount = 4200,
    proposer_steps: StepCount = 2200,
    classifier_steps: StepCount = 2100,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train the mammography networks that ship with Likecase. For developers: a node never needs this."""
    try:
        from likecase.training.mammography import Steps, train
    except ModuleNotFoundError as error:
        raise LikecaseError(f"training needs {error.name}: install likecase with its `train` extra") from None
    from likecase.kinds.mammography.labelled import held_out, read_labelled

    rows = [row for row in read_labelled(table) if not held_out(row.patient, held_out_share)]
    out.mkdir(parents=True, exist_ok=True)
    with counting("Training", proposer_steps + encoder_steps + classifier_steps) as advance:
        for _ in train(rows, out, pretrained, Steps(proposer_steps, encoder_steps, classifier_steps), seed):
            advance(1)
    say(f"Trained on {len(rows):,} regions of {len({row.patient for row in rows}):,} patients: see {out}")
