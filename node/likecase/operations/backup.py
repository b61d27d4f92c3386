"""A copy of a home, taken while the node runs, and a home made from such a copy."""

import os
import shutil
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from likecase.clock import Clock
from likecase.errors import StorageError
from likecase.kinds.registry import open_library
from likecase.library.store import Store
from likecase.storage import instance_files, migrations, restoring, schema
from likecase.storage.database import Database
from likecase.storage.disk import move_synced, remove_abandoned, sync, temporary_path
from likecase.storage.layout import DATABASE_FILE, SETTINGS_FILE, Layout

_PARTIAL = ".partial-"


def back_up(database: Database, store: Store, target: Path) -> None:
    """Copy a home into a new folder, which appears only once it is complete. It never overlaps with an erasure."""
    home = database.layout
    target = target.absolute()
    if target.exists() and any(target.iterdir()):
        raise StorageError(f"{target} is not empty: name a new folder for each backup")
    if target.resolve().is_relative_to(home.root.resolve()):
        raise StorageError("a backup must lie outside the home")
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(target.parent, f"*{_PARTIAL}", "home")
    with home.lock("erasure"), temporary_path(target.parent, target.name + _PARTIAL, "home") as root:
        copied_later = {folder.name for folder in (*home.folders, home.library)}

        def left_out(folder: str, names: list[str]) -> set[str]:
            ours = {n for n in names if n in copied_later or n.startswith(DATABASE_FILE) or n.endswith(".lock")}
            return ours if Path(folder) == home.root else set()

        shutil.copytree(home.root, root, ignore=left_out)
        _copy_data(database, store, Layout(root))
        _seal(root)
        move_synced(root, target)


def _copy_data(database: Database, store: Store, copy: Layout) -> None:
    """Copy the database and the library as they are at one moment, from which work resumes as after a crash."""
    home = database.layout
    copy.create_folders()
    # A file moves from the inbox into the database, so copying in that order may repeat one but misses none.
    _copy_some(home, copy, (path.relative_to(home.root) for path in home.inbox.iterdir()))
    with ExitStack() as stack:
        with database.snapshot():
            write_library = stack.enter_context(store.snapshot(database.fix_snapshot))
            database.copy(copy.database)
        with closing(schema.open_database(copy, database.clock)) as copied:
            _copy_some(home, copy, (path.relative_to(copy.root) for path in schema.stored_files(copied)))
            instance_files.release_missing(copied)
        write_library(copy.library)


def restore(backup: Path, home: Layout) -> None:
    """Fill a home that holds no data from a backup, wholly or not at all. Its own settings, if any, are kept."""
    source = Layout(backup)
    if not all(path.exists() for path in (source.settings, source.database, source.library)):
        raise StorageError(f"{backup} is not a backup of Likecase")
    if home.root.resolve().is_relative_to(backup.resolve()):
        raise StorageError("the home must lie outside the backup")
    home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if home.is_served():
        raise StorageError(f"a node is running on {home.root}: stop it first")
    with home.lock("serve"):
        if not (was_cut_short := restoring.complete(home)):
            _require_no_data(home)
        with restoring.staging(home) as staged:
            kept = [SETTINGS_FILE] if home.settings.exists() else []
            shutil.copytree(backup, staged.root, ignore=shutil.ignore_patterns(*kept))
            migrations.require_readable(staged)
            if not was_cut_short:
                _require_no_data(home)  # An import may have begun meanwhile.
                if home.audit_log.exists():
                    with staged.audit_log.open("ab") as log:
                        log.write(home.audit_log.read_bytes())
            _seal(staged.root)
    home.root.chmod(0o700)


def _require_no_data(home: Layout) -> None:
    """Raises StorageError unless the library and the database are missing, or empty as any command makes them."""
    holds_data = any(home.inbox.glob("*"))
    if home.database.exists():
        with closing(schema.open_database(home, Clock())) as database:
            holds_data |= not schema.is_empty(database)
    if home.library.exists():
        store = open_library(home.library)
        holds_data |= any(store.state(kind).count() for kind in store.schemas)
    if holds_data:
        raise StorageError(f"{home.root} already holds data: move it away, or restore into another --home")


def _copy_some(source: Layout, target: Layout, paths: Iterable[Path]) -> None:
    for path in (path for path in paths if not (target.root / path).exists()):
        with suppress(FileNotFoundError):  # The node has moved it on meanwhile.
            (shutil.copytree if (source.root / path).is_dir() else shutil.copy2)(source.root / path, target.root / path)


def _seal(folder: Path) -> None:
    """Make a folder private, and put all of it on the disk."""
    for parent, _, names in os.walk(folder, topdown=False):
        for name in [*names, ""]:
            path = Path(parent, name)
            path.chmod(0o600 if name else 0o700)
            sync(path)
