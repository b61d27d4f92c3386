"""Moves the files of a backup into a home as one step, which any process completes after a kill.

The home itself is never renamed, as it may be a mount point or lie in a folder that is not ours.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from likecase.storage.disk import move_synced, remove, remove_abandoned, sync, temporary_path
from likecase.storage.layout import SETTINGS_FILE, Layout

_PARTIAL, _WHOLE = "restore.partial-", "restore.whole"


@contextmanager
def staging(home: Layout) -> Iterator[Layout]:
    """A folder to create and fill. If the block ends without an error, its files take the place of the home's."""
    with temporary_path(home.root, _PARTIAL, "home") as root:
        yield Layout(root)
        # No command opens a home without settings, so none would complete the rest.
        if (root / SETTINGS_FILE).exists():
            move_synced(root / SETTINGS_FILE, home.settings)
        move_synced(root, home.root / _WHOLE)
    complete(home)


def complete(home: Layout) -> bool:
    """Undo or finish a restore that was cut short. Returns whether one was finished."""
    remove_abandoned(home.root, _PARTIAL, "home")
    whole = Layout(home.root / _WHOLE)
    if not whole.root.exists():
        return False
    with home.lock("restore"):
        if whole.database.exists():
            remove(*home.root.glob(f"{home.database.name}-*"))  # The journal of an empty database.
        for path in sorted(whole.root.glob("*"), reverse=True):
            remove(home.root / path.name)
            move_synced(path, home.root / path.name)
        remove(whole.root)
        sync(home.root)
    return True
