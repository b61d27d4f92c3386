"""`likecase ask`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likecase import phrasing
from likecase.cli.context import AsJson, TableFile, counting, open_home
from likecase.cli.output import console, print_table, say, warn
from likecase.errors import LikecaseError
from likecase.tables import rows as tables

if TYPE_CHECKING:
    from likecase.operations.querying import Querier
    from likecase.search.ranking import Found

app = typer.Typer(help="Search for each row of a table, or for some words.")

Length = Annotated[int, typer.Option("-k", min=1, max=10_000, help="The list's length. It does not change the vote.")]
RegionMethod = Annotated[str | None, typer.Option(metavar="NAME", help="fused, encoder or tree.")]
ExamMethod = Annotated[str | None, typer.Option(metavar="NAME", help="findings, unsupervised, sammon or classes.")]
TextMethod = Annotated[str | None, typer.Option(metavar="NAME", help="findings, or text1 to text7.")]


@app.command()
def regions(
    context: typer.Context, table: TableFile, k: Length = 20, method: RegionMethod = None, as_json: AsJson = False
) -> None:
    """Drawn regions. Columns: id patient image x y width height."""
    with _querier(context, k, "mammography", "method", method) as querier:
        _print_all("regions", querier.regions, tables.read_regions(table), as_json)


@app.command()
def images(
    context: typer.Context, table: TableFile, k: Length = 20, method: RegionMethod = None, as_json: AsJson = False
) -> None:
    """Whole mammograms, in which Likecase proposes the regions. Columns: id patient image."""
    with _querier(context, k, "mammography", "method", method) as querier:
        _print_all("images", querier.images, tables.read_images(table), as_json)


@app.command()
def exams(
    context: typer.Context, table: TableFile, k: Length = 10, method: ExamMethod = None, as_json: AsJson = False
) -> None:
    """Chest CT exams, by their images alone. Columns: id patient image."""
    with _querier(context, k, "chest", "method", method) as querier:
        _print_all("exams", querier.exams, tables.read_exams(table), as_json)


@app.command()
def reports(
    context: typer.Context, table: TableFile, k: Length = 10, method: TextMethod = None, as_json: AsJson = False
) -> None:
    """Cases with similar reports. Columns: id patient report."""
    with _querier(context, k, "text", "variant", method) as querier:
        _print_all("reports", querier.reports, tables.read_reports(table), as_json)


@app.command()
def words(
    context: typer.Context,
    text: Annotated[list[str], typer.Argument(metavar="WORDS...")],
    k: Length = 10,
    method: TextMethod = None,
    as_json: AsJson = False,
) -> None:
    """Cases whose reports are most like some free words."""
    with _querier(context, k, "text", "variant", method) as querier:
        _print("reports", " ".join(text), [querier.engine.search_reports(" ".join(text), k=k)], as_json)


@contextmanager
def _querier(context: typer.Context, k: int, section: str, key: str, method: str | None) -> Iterator["Querier"]:
    """Regions are indexed for every method. Any other method than the settings' is trained on a passing copy."""
    from likecase.operations.querying import Querier

    home = open_home(context)
    settings = home.settings.changed(section, **{key: method}) if method else home.settings
    if section == "mammography" or settings == home.settings:
        yield Querier(home.engine, home.database, home.pool, k, settings.mammography.method)
    else:
        warn(f"Training a copy of the library with {method}. To keep it, set {section}.{key}.")
        with home.engine.retrained(settings, home.layout.scratch) as engine:
            yield Querier(engine, home.database, home.pool, k)


def _print_all(kind: str, answer: Any, rows: Sequence[Any], as_json: bool) -> None:
    bad = 0
    with counting("Searching", len(rows), shown=not console.is_terminal) as advance:
        for answered in answer(rows):
            advance(1)
            if not isinstance(answered, tables.BadRow):
                _print(kind, answered[0].id, answered[1], as_json)
                continue
            bad += 1
            warn(answered)
            if as_json:
                nothing: dict[str, Any] = {"regions": []} if kind == "images" else {"vote": None, "similar": []}
                print(json.dumps({"id": answered.id, **nothing, "error": answered.cause}))
    if bad:
        raise LikecaseError(f"{bad} of {len(rows)} rows could not be answered")


def _print(kind: str, row_id: str, answers: Sequence["Found"], as_json: bool) -> None:
    if as_json and kind == "images":
        found = [asdict(one.result.box) | one.as_json() for one in answers if one.result.box]
        print(json.dumps({"id": row_id, "regions": found}))
    elif as_json:
        print(json.dumps({"id": row_id, **answers[0].as_json()}))
    elif not answers:
        say(f"{row_id}: no breast was found in the image\n")
    for one in () if as_json else answers:
        box, said_as = one.result.box, "regions" if kind == "images" else kind
        place = f" at x {box.x:.0f}, y {box.y:.0f}, {box.width:.0f} x {box.height:.0f}" if box else ""
        say(f"{row_id}{place}: {phrasing.verdict(said_as, one.result)}", "bold")
        for line in (*phrasing.details(said_as, one.result), *one.notes):
            say(line)
        if one.case_ids:
            print_table(
                ("Rank", "Similar", "ID", "Reference", "Case", "Features"),
                [
                    (
                        m.rank,
                        phrasing.percent(m.score),
                        case_id,
                        m.reference,
                        phrasing.headline(m),
                        phrasing.features(m),
                    )
                    for m, case_id in zip(one.result.matches, one.case_ids, strict=True)
                ],
            )
        say()
