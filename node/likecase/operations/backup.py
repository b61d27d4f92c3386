"""A copy of a home, taken while the node runs, and a home made from such a copy."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from likecase.errors import StorageError
from likecase.library.store import Store
from likecase.storage import instance_files, schema
from likecase.storage.database import Database
from likecase.storage.disk import move_synced, sync
from likecase.storage.layout import DATABASE_FILE, SETTINGS_FILE, Layout


def back_up(database: Database, store: Store, target: Path) -> None:
    """Copy a home into a new folder, which appears only once it is complete.

    Work flows from the inbox to the database to the library, so copying in that order may repeat some but misses none.
    """
    home = database.layout
    target = target.absolute()
    if target.exists() and any(target.iterdir()):
        raise StorageError(f"{target} is not empty: name a new folder for each backup")
    if target.resolve().is_relative_to(home.root.resolve()):
        raise StorageError("a backup must lie outside the home")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=f"{target.name}.partial-") as scratch:
        copy = Layout(Path(scratch) / "home")
        copied_below = {folder.name for folder in (*home.folders, home.library)}

        def left_out(folder: str, names: list[str]) -> set[str]:
            ours = {n for n in names if n in copied_below or n.startswith(DATABASE_FILE) or n.endswith(".lock")}
            return ours if Path(folder) == home.root else set()

        shutil.copytree(home.root, copy.root, ignore=left_out)
        copy.create_folders()
        _copy_some(home, copy, (path.relative_to(home.root) for path in home.inbox.iterdir()))
        database.copy(copy.database)
        copied = schema.open_database(copy, database.clock)
        _copy_some(home, copy, (path.relative_to(copy.root) for path in schema.stored_files(copied)))
        instance_files.release_missing(copied)
        copied.close()
        store.copy(copy.library)
        _seal(copy.root)
        move_synced(copy.root, target)


def restore(backup: Path, home: Layout) -> None:
    """Fill a new home from a backup. Settings that `init` has already written there are kept."""
    source = Layout(backup)
    if not all(path.exists() for path in (source.settings, source.database, source.library)):
        raise StorageError(f"{backup} is not a backup of Likecase")
    if home.library.exists() or home.database.exists():
        raise StorageError(f"{home.root} already holds data: move it away, or restore into another --home")
    kept = [SETTINGS_FILE] if home.settings.exists() else []
    shutil.copytree(backup, home.root, ignore=shutil.ignore_patterns(*kept), dirs_exist_ok=True)
    _seal(home.root)


def _copy_some(source: Layout, target: Layout, paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):  # The node has moved it on meanwhile.
            (shutil.copytree if (source.root / path).is_dir() else shutil.copy2)(source.root / path, target.root / path)


def _seal(folder: Path) -> None:
    """Make a folder private, and put all of it on the disk."""
    for path in [*folder.rglob("*"), folder]:
        path.chmod(0o700 if path.is_dir() else 0o600)
        sync(path)
