"""The commands, and how a failure ends."""

import io
import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from likecase import __version__, logs
from likecase.cli import archive, ask, demo, erasure, imports, library, node, users
from likecase.cli.collections import cbis_ddsm
from likecase.cli.evaluate_exams import evaluate_exams
from likecase.cli.evaluate_regions import evaluate_regions
from likecase.cli.nodules import evaluate_nodules, train_nodule_network
from likecase.cli.output import warn
from likecase.cli.read import read
from likecase.cli.review import review
from likecase.cli.trace import trace
from likecase.cli.train_encoder import train_encoder
from likecase.errors import LikecaseError

_INTERRUPTED = 130

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
evaluate = typer.Typer(help="Measure retrieval and the vote on a table of your own.")

for command in (
    demo.demo,
    *(node.init, node.check, node.serve, node.status, node.jobs, node.retry, node.dismiss, trace),
    *(library.train, library.case, review, erasure.forget, erasure.allow, library.verify),
    read,
    *(archive.backfill, archive.backup, archive.restore),
):
    app.command()(command)
imports.app.command()(cbis_ddsm)
app.add_typer(imports.app, name="import")
app.add_typer(ask.app, name="ask")
app.add_typer(users.app, name="user")
app.command()(train_encoder)
app.command()(train_nodule_network)
evaluate.command("regions")(evaluate_regions)
evaluate.command("exams")(evaluate_exams)
evaluate.command("nodules")(evaluate_nodules)
app.add_typer(evaluate, name="evaluate")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    home: Annotated[
        Path | None,
        typer.Option(envvar="LIKECASE_HOME", metavar="DIR", help="The folder of likecase.toml and all data."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Likecase answers a radiologist with the most similar diagnosed cases and their vote."""
    context.obj = home and home.expanduser()


def main() -> None:
    os.umask(0o077)
    # Work is spread over processes, which a pool of threads in each would only slow down.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logs.configure(logging.WARNING)
    code = 1
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="likecase", standalone_mode=False) or 0
        if code != _INTERRUPTED:
            sys.exit(code)
        cause = "interrupted; what was completed is kept"
    except typer.TyperException as error:
        code, cause = 2, getattr(error, "format_message", error.__str__)()
        misplaced = getattr(error, "option_name", "") == "--home" and hasattr(error, "possibilities")
        cause = "--home goes before the command" if misplaced else f"{cause.rstrip('.')} (see --help)"
    except typer.Abort:
        cause = "interrupted"
    except LikecaseError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    warn(f"likecase: {' '.join(cause.split())}")
    sys.exit(code)
