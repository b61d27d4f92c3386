"""What the commands share."""

import getpass
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likecase.cli.output import progress
from likecase.errors import SettingsError

if TYPE_CHECKING:
    from likecase.pipeline.home import Home

TableFile = Annotated[Path, typer.Argument(metavar="FILE.csv", show_default=False)]
Cluster = Annotated[
    str, typer.Option(metavar="ADDRESS", help="A Dask scheduler, in place of cluster.scheduler.", show_default=False)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]


def home_path(context: typer.Context) -> Path:
    if (path := context.find_root().obj) is None:
        raise SettingsError("say which folder to use, with `likecase --home DIR ...` or LIKECASE_HOME")
    return path


def open_home(context: typer.Context, cluster: str = "") -> "Home":
    from likecase.pipeline.home import Home
    from likecase.settings import read_settings
    from likecase.storage.layout import SETTINGS_FILE

    path = home_path(context)
    if os.geteuid() == 0 and (path / "library").exists() and (owner := (path / "library").stat().st_uid):
        raise SettingsError(
            f"{path} belongs to user {owner}, whom root's files would lock out: run Likecase as that user"
        )
    settings = read_settings(path.absolute() / SETTINGS_FILE)
    home = Home(path, settings.changed("cluster", scheduler=cluster) if cluster else settings)
    context.call_on_close(home.close)
    home.open()
    return home


def open_home_to_learn(context: typer.Context, cluster: str) -> "Home":
    """Open the home for a command that leaves the describing to the node's workers."""
    home = open_home(context, cluster)
    if cluster and home.layout.is_served():
        raise SettingsError("the running node does this learning: set cluster.scheduler and restart it")
    home.pool.connect()
    return home


def interrupt_on_sigterm() -> None:
    """Have SIGTERM end the command as Ctrl-C does, so that it deletes what it has half written."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def user() -> str:
    """Who runs the command, for the audit log."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


@contextmanager
def counting(description: str, total: int | None, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """A progress bar, and the function that advances it."""
    with progress(shown=shown) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(task, steps)
