"""`likecase import cbis-ddsm`."""

from pathlib import Path
from typing import Annotated

import typer

from likecase.cli.context import Cluster, counting, open_home
from likecase.cli.imports import import_rows, with_normals
from likecase.cli.library import train_kind
from likecase.cli.output import progress, say, warn
from likecase.errors import LikecaseError
from likecase.kinds.mammography.kind import Mammography


def cbis_ddsm(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="The download, with its case description tables anywhere in it.")],
    cluster: Cluster = "",
) -> None:
    """The masses of CBIS-DDSM, as The Cancer Imaging Archive hands it out, and normal regions mined beside them."""
    from likecase.kinds.mammography.cbis_ddsm import CREDIT, fully_marked, read_masses, survey

    home, kind = open_home(context, cluster), Mammography()
    with counting("Looking through the download", None):
        download = survey(folder)
    if download.absent:
        listed = download.absent + len(download.masses)
        warn(f"{download.absent} of the {listed} masses in the tables are not in the download.")
    with progress() as bar:
        masses = list(
            bar.track(read_masses(download, home.pool.map_files), len(download.masses), description="Reading masks")
        )
    outcome = import_rows(home, kind, with_normals(home, kind, masses, fully_marked(download, masses)))
    for bad in outcome.bad:
        warn(bad)
    say(f"{outcome}. They are marked as public: {CREDIT}.")
    if (outcome.added or outcome.replaced) and not home.layout.is_served():
        train_kind(home, kind.name)
    if outcome.bad:
        raise LikecaseError(f"{len(outcome.bad)} regions were not imported; the others were")
