"""`likecase import`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likecase.cli.context import Cluster, TableFile, counting, open_home, open_home_to_learn
from likecase.cli.learning import learning
from likecase.cli.output import progress, say, warn
from likecase.errors import LikecaseError
from likecase.kinds.protocol import Kind
from likecase.kinds.registry import all_kinds
from likecase.tables import rows as tables

if TYPE_CHECKING:
    from likecase.operations.importing import Imported
    from likecase.pipeline.home import Home

app = typer.Typer(help="Add cases from a table or from DICOM files.")


def _add_command(kind: Kind) -> None:
    mining = typer.Option(
        "--mine-normals",
        help="Add normal regions. Every mass in the images must be marked.",
        hidden=not kind.mines_normals,
    )

    @app.command(kind.name, help=kind.import_help)
    def cases(
        context: typer.Context, table: TableFile, mine_normals: Annotated[bool, mining] = False, cluster: Cluster = ""
    ) -> None:
        if mine_normals and not kind.mines_normals:
            raise LikecaseError(f"no normals are mined for {kind.name}: leave out --mine-normals")
        home, rows = open_home(context, cluster), kind.tables().read_cases(table)
        if mine_normals:
            # A bad row may be of a mass, whose tissue must not become a normal.
            rows = with_normals(home, kind, rows, tables.sound(rows))
        _report(home, table, rows, import_rows(home, kind, rows))


def with_normals(home: "Home", kind: Kind, rows: Sequence[Any], marked: Sequence[Any]) -> list[Any]:
    """The rows, and the normals that are mined on the images of those among them that are `marked`."""
    with progress() as bar:
        mining = kind.tables().mined_normals(marked, home.settings, home.pool.map_files)
        mined = dict(zip(map(id, marked), bar.track(mining, len(marked), description="Mining normals"), strict=True))
    # Neighbouring rows of one image are cut out together.
    return [one for row in rows for one in (row, *mined.get(id(row), ()))]


def import_rows(home: "Home", kind: Kind, rows: Sequence[Any]) -> "Imported":
    from likecase.operations.importing import import_cases

    with counting("Importing", len(rows)) as advance:
        return import_cases(home.learner(), home.inbox, kind, rows, advance)


for _kind in all_kinds():
    if _kind.import_help:
        _add_command(_kind)


@app.command()
def biopsies(context: typer.Context, table: TableFile) -> None:
    """Biopsy results, which attach to masses. Columns: patient laterality pathology."""
    from likecase.operations.importing import import_biopsies

    home, rows = open_home(context), tables.read_biopsies(table)
    with counting("Importing", len(rows)) as advance:
        outcome = import_biopsies(home.learner(), rows, advance)
    _report(home, table, rows, outcome)


def _report(home: "Home", table: Path, rows: Sequence[Any], outcome: "Imported") -> None:
    if not rows:
        raise LikecaseError(f"{table} has a header but no rows")
    for bad in outcome.bad:
        warn(f"{table}, {bad}")
    say(f"{outcome}.")
    if outcome.erased:
        warn(f"Results left out, because their patients were erased: {outcome.erased}")
    if not home.layout.is_served() and any(index.needs_training() for index in home.engine.indexes.values()):
        say("Next, run `likecase train`.")
    if outcome.bad:
        raise LikecaseError(f"{len(outcome.bad)} of {len(rows)} rows were not imported; the others were")


@app.command()
def dicom(
    context: typer.Context, paths: Annotated[list[Path], typer.Argument(metavar="PATH...")], cluster: Cluster = ""
) -> None:
    """DICOM files or folders, as if they had been sent to the learning title."""
    from likecase.operations.importing_dicom import copy_to_inbox, damaged_among, files_under

    home, files = open_home_to_learn(context, cluster), files_under(paths)
    before = home.status.summary()
    with learning(home):
        with progress() as bar:
            copied = copy_to_inbox(home.inbox, home.layout.scratch, files)
            taken = sum(bar.track(copied, len(files), description="Copying"))
        if not taken:
            raise LikecaseError(f"none of the {len(files)} files is a DICOM object")
        say(f"Took {taken} DICOM objects and passed over {len(files) - taken} other files.")
    after = home.status.summary()
    if (aside := after["set_aside"] - before["set_aside"]) > 0:
        say(f"{aside} objects were set aside: `likecase jobs` says why.")
    if (failed := after["failed"] - before["failed"]) > 0:
        for file, reason in damaged_among(home.database, files):
            warn(f"{file}: {reason}")
        raise LikecaseError(f"objects that are damaged or could not be learnt from: {failed}. The others were imported")
