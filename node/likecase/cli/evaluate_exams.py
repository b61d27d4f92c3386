"""`likecase evaluate exams`."""

from pathlib import Path
from typing import Annotated

import typer

from likecase.cli.output import print_table, progress, say, warn
from likecase.errors import UnusableError


def evaluate_exams(
    table: Annotated[Path, typer.Argument(help="A table of exams: id, patient, and image or report or both.")],
    truth: Annotated[
        Path | None, typer.Option(help="A table of id and findings (split by ;). Without it, the reports' findings.")
    ] = None,
    classes: Annotated[str, typer.Option(help="The truth table's column of classes, in place of diagnosis.")] = "",
    folds: Annotated[int | None, typer.Option(min=2, help="Folds by patient.", show_default="5")] = None,
    leave_one_out: Annotated[bool, typer.Option("--leave-one-out", help="A fold for each patient. Slow.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Deals the patients into other folds.")] = 0,
    paper_table: Annotated[bool, typer.Option("--paper-table", help="Every cell of the paper's Table 1.")] = False,
    join_reports: Annotated[bool, typer.Option("--join-reports", help="Join a patient's reports into one.")] = False,
    nested: Annotated[
        bool, typer.Option("--nested", help="Also choose the settings, and calibrate the votes, by inner folds. Slow.")
    ] = False,
    terminology: Annotated[list[Path] | None, typer.Option(help="A further terminology. May be repeated.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for exams.html and exams.json.")] = Path("evaluation"),
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON, and nothing else.")] = False,
) -> None:
    """Measure search of chest CT exams, by image and by report, beside the paper's methods and trivial answers."""
    import msgspec

    from likecase.evaluation.exams.experiments import ExamEvaluation, Plan, evaluate
    from likecase.evaluation.exams.report import comparisons, score_table, truth_note, write_exams_page
    from likecase.evaluation.exams.subjects import read_subjects
    from likecase.evaluation.exams.votes import score_votes
    from likecase.kinds.chest.voting import unseen_terms
    from likecase.text.reading import Reader

    if folds and leave_one_out:
        raise UnusableError("give --folds or --leave-one-out, not both")
    plan = Plan(None if leave_one_out else folds or 5, seed, paper_table, join_reports, nested)
    with progress() as bar:
        task = bar.add_task("Evaluating")

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        reader = Reader(terminology or ())
        subjects, left_out = read_subjects(table, truth, classes, reader, advance)
        for line in left_out:
            warn(f"left out {line}")
        votes = score_votes(subjects, unseen_terms(reader.terminology), advance) if nested else None
        result = ExamEvaluation(
            plan, "table" if truth else "reports", *evaluate(subjects, plan, advance), left_out, votes
        )
    page = write_exams_page(out, result)
    if as_json:
        typer.echo(msgspec.json.encode(result))
        return
    for title, comparison in comparisons(result).items():
        scores = score_table(comparison)
        say(f"{title}: {comparison.exams} exams, {comparison.folds} folds", "bold")
        print_table(scores.header, ([_cell(cell) for cell in row] for row in scores.rows))
        say()
    say(f"{truth_note(result)}\nThe page is {page}")


def _cell(value: object) -> object:
    return f"{value:.3f}".replace("nan", "n/a") if isinstance(value, float) else value
