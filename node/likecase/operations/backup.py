"""A copy of a home, taken while the node runs, and a home made from such a copy."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from likecase.errors import StorageError
from likecase.pipeline.disk import move_synced, sync
from likecase.pipeline.home import LEDGER_FILE, SETTINGS_FILE, Home
from likecase.pipeline.ledger import Ledger

_COPIED_WITH_CARE = {"library", "inbox", "held", "answers", "scratch"}


def back_up(home: Home, target: Path) -> None:
    """The target appears only once it is complete.

    Work flows from the inbox to the ledger to the library, so copying in that order may repeat some but misses none.
    """
    target = target.absolute()
    if target.exists() and any(target.iterdir()):
        raise StorageError(f"{target} is not empty: name a new folder for each backup")
    if target.resolve().is_relative_to(home.path.resolve()):
        raise StorageError("a backup must lie outside the home")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=f"{target.name}.partial-") as scratch:
        copy = Path(scratch) / "home"

        def left_out(folder: str, names: list[str]) -> set[str]:
            ours = {n for n in names if n in _COPIED_WITH_CARE or n.startswith(LEDGER_FILE) or n.endswith(".lock")}
            return ours if Path(folder) == home.path else set()

        shutil.copytree(home.path, copy, ignore=left_out)
        _copy_some(home.inbox.folder, copy / "inbox", home.inbox.names())
        home.ledger.run("VACUUM INTO ?", str(copy / LEDGER_FILE))
        ledger = Ledger(copy / LEDGER_FILE)
        held = [name for (name,) in ledger.run("SELECT file FROM instances WHERE file != ''")]
        _copy_some(home.held, copy / "held", held)
        for name in held:
            if not (copy / "held" / name).exists():
                ledger.run("UPDATE instances SET file = '' WHERE file = ?", name)
        _copy_some(home.answers, copy / "answers", (answer for (answer,) in ledger.run("SELECT id FROM answers")))
        ledger.close()
        home.store.copy(copy / "library")
        _seal(copy)
        move_synced(copy, target)


def restore(backup: Path, path: Path) -> None:
    """Fill a new home from a backup. Settings that `init` has already written there are kept."""
    if not all((backup / name).exists() for name in (SETTINGS_FILE, LEDGER_FILE, "library")):
        raise StorageError(f"{backup} is not a backup of Likecase")
    if (path / "library").exists() or (path / LEDGER_FILE).exists():
        raise StorageError(f"{path} already holds data: move it away, or restore into another --home")
    kept = [SETTINGS_FILE] if (path / SETTINGS_FILE).exists() else []
    shutil.copytree(backup, path, ignore=shutil.ignore_patterns(*kept), dirs_exist_ok=True)
    _seal(path)
    Home(path)  # Refuses a format that this release cannot read.


def _copy_some(source: Path, target: Path, names: Iterable[str]) -> None:
    target.mkdir()
    for name in names:
        with suppress(FileNotFoundError):  # The node has moved it on meanwhile.
            (shutil.copytree if (source / name).is_dir() else shutil.copy2)(source / name, target / name)


def _seal(folder: Path) -> None:
    """Make a folder private, and put all of it on the disk."""
    for path in [*folder.rglob("*"), folder]:
        path.chmod(0o700 if path.is_dir() else 0o600)
        sync(path)
