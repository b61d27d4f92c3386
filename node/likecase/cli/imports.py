"""`likecase import`."""

from collections.abc import Callable, Sequence
from functools import partial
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
    @app.command(kind.name, help=kind.import_help)
    def cases(context: typer.Context, table: TableFile, cluster: Cluster = "") -> None:
        from likecase.operations.importing import import_cases

        home = open_home(context, cluster)
        _import(home, table, kind.tables().read_cases(table), partial(import_cases, home.learner(), home.inbox, kind))


for _kind in all_kinds():
    if _kind.import_help:
        _add_command(_kind)


@app.command()
def biopsies(context: typer.Context, table: TableFile) -> None:
    """Biopsy results, which attach to masses. Columns: patient laterality pathology."""
    from likecase.operations.importing import import_biopsies

    home = open_home(context)
    _import(home, table, tables.read_biopsies(table), partial(import_biopsies, home.learner()))


def _import(home: "Home", table: Path, rows: Sequence[Any], importer: Callable[..., "Imported"]) -> None:
    if not rows:
        raise LikecaseError(f"{table} has a header but no rows")
    with counting("Importing", len(rows)) as advance:
        outcome = importer(rows, advance)
    for bad in outcome.bad:
        warn(f"{table}, {bad}")
    say(f"{outcome.added} added, {outcome.replaced} replaced, {outcome.unchanged} unchanged.")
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
