"""`likecase ask`: a command for each question of each kind of case, and the searches by text."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likecase import phrasing
from likecase.cli.context import AsJson, TableFile, counting, open_home
from likecase.cli.output import console, print_table, say, warn
from likecase.errors import LikecaseError
from likecase.kinds.protocol import AskCommand, Kind
from likecase.kinds.registry import all_kinds
from likecase.tables.rows import BadRow, Row, read_reports
from likecase.wording import features, headline, percent

if TYPE_CHECKING:
    from likecase.operations.querying import Querier
    from likecase.search.ranking import Found

app = typer.Typer(help="Search for each row of a table, or for some words.")

Length = Annotated[int, typer.Option("-k", min=1, max=10_000, help="The list's length. It does not change the vote.")]
TextMethod = Annotated[str | None, typer.Option(metavar="NAME", help="findings, or text1 to text7.")]
_TEXT_SETTING = "text", "variant"


def _add_command(kind: Kind, question: AskCommand) -> None:
    option = typer.Option(metavar="NAME", help=question.methods, hidden=not question.method_setting)

    @app.command(question.name, help=question.help)
    def ask(
        context: typer.Context,
        table: TableFile,
        k: Length = question.length,
        method: Annotated[str | None, option] = None,
        as_json: AsJson = False,
    ) -> None:
        tables = kind.tables()
        with _querier(context, k, question.method_setting, method) as querier:
            rows = tables.read_queries(question.name, table)
            _print_all(kind.name, rows, querier.rows(kind, question, rows), as_json, question)


for _kind in all_kinds():
    for _question in _kind.ask_commands:
        _add_command(_kind, _question)


@app.command()
def reports(
    context: typer.Context, table: TableFile, k: Length = 10, method: TextMethod = None, as_json: AsJson = False
) -> None:
    """Cases with similar reports. Columns: id patient report."""
    with _querier(context, k, _TEXT_SETTING, method) as querier:
        rows = read_reports(table)
        _print_all("reports", rows, querier.reports(rows), as_json)


@app.command()
def words(
    context: typer.Context,
    text: Annotated[list[str], typer.Argument(metavar="WORDS...")],
    k: Length = 10,
    method: TextMethod = None,
    as_json: AsJson = False,
) -> None:
    """Cases whose reports are most like some free words."""
    with _querier(context, k, _TEXT_SETTING, method) as querier:
        _print("reports", " ".join(text), [querier.engine.search_reports(" ".join(text), k=k)], as_json)


@contextmanager
def _querier(
    context: typer.Context, k: int, setting: tuple[str, str] | None, method: str | None
) -> Iterator["Querier"]:
    """A querier that uses `method`. One that the library is not indexed for is trained on a temporary copy."""
    from likecase.operations.querying import Querier

    home = open_home(context)
    if method and not setting:
        raise LikecaseError("this search has one method only: leave out --method")
    settings = home.settings.changed(setting[0], **{setting[1]: method}) if setting and method else home.settings
    if not setting or home.engine.serves(settings):
        yield Querier(home.engine, home.database, home.pool, settings, k)
    else:
        warn(f"Training a copy of the library with {method}. To keep it, set {'.'.join(setting)}.")
        with home.engine.retrained(settings) as engine:
            yield Querier(engine, home.database, home.pool, settings, k)


def _print_all(
    kind: str,
    rows: Sequence[Row | BadRow],
    answers: Iterable["list[Found] | BadRow"],
    as_json: bool,
    command: AskCommand | None = None,
) -> None:
    none_found, further_votes = (command.none_found, command.further_votes) if command else ("", ())
    bad = 0
    with counting("Searching", len(rows), shown=not console.is_terminal) as advance:
        for row, answered in zip(rows, answers, strict=True):
            advance(1)
            if not isinstance(answered, BadRow):
                _print(kind, row.id, answered, as_json, none_found)
                continue
            bad += 1
            warn(answered)
            if as_json:
                nothing: dict[str, Any] = {kind: []} if none_found else {"vote": None, "similar": []}
                print(
                    json.dumps({"id": answered.id, **nothing, **dict.fromkeys(further_votes), "error": answered.cause})
                )
    if bad:
        raise LikecaseError(f"{bad} of {len(rows)} rows could not be answered")


def _print(kind: str, row_id: str, answers: Sequence["Found"], as_json: bool, none_found: str = "") -> None:
    """Print what was found for one row. With `none_found`, the row may have any number of results."""
    if as_json and none_found:
        found = [asdict(one.result.box) | one.as_json() for one in answers if one.result.box]
        print(json.dumps({"id": row_id, kind: found}))
    elif as_json:
        print(json.dumps({"id": row_id, **answers[0].as_json()}))
    elif not answers:
        say(f"{row_id}: {none_found}\n")
    for one in () if as_json else answers:
        box = one.result.box
        place = f" at x {box.x:.0f}, y {box.y:.0f}, {box.width:.0f} x {box.height:.0f}" if box else ""
        say(f"{row_id}{place}: {phrasing.verdict(kind, one.result)}", "bold")
        for line in (*phrasing.details(kind, one.result), *one.notes):
            say(line)
        if one.case_ids:
            listed = zip(one.result.matches, one.case_ids, strict=True)
            print_table(
                ("Rank", "Similar", "ID", "Reference", "Case", "Features"),
                [(m.rank, percent(m.score), case_id, m.reference, headline(m), features(m)) for m, case_id in listed],
            )
        say()
