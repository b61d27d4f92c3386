"""Trained libraries of the real data, which are kept from run to run."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from benchmarks.measuring import Bench
from likecase.chest.version import DESCRIPTOR_VERSION
from likecase.kinds.registry import training_due
from likecase.mammo.version import encoder_version
from likecase.nodules.version import descriptor_version
from likecase.text.reading import Reader
from tests.support.node import likecase, make_home


def real_library(bench: Bench, folder: Path) -> Path:
    """A new home with the real regions."""

    def fill(home: Path) -> None:
        likecase(make_home(home).path, "import", "regions", bench.data / "mammo/library.csv")

    return _copy(bench.work / f"real-{encoder_version()}", fill, folder)


def full_library(bench: Bench, folder: Path) -> Path:
    """A new home with the real regions, nodules and exams. Each real series stands for three patients."""

    def fill(home: Path) -> None:
        make_home(real_library(bench, home))
        series = sorted(path for path in (bench.data / "ct-series").iterdir() if path.is_dir()) * 3
        rows = (f"V{n},V{n},{path},There is a nodule in the lung.\n" for n, path in enumerate(series))
        (volumes := home.with_name("volumes.csv")).write_text("id,patient,image,report\n" + "".join(rows))
        likecase(home, "import", "nodules", bench.data / "nodules/library.csv")
        for table in (bench.data / "chest-slices/exams.csv", volumes):
            likecase(home, "import", "exams", table)

    return _copy(bench.work / f"ct-{DESCRIPTOR_VERSION}-{descriptor_version()}-{encoder_version()}", fill, folder)


def _copy(kept: Path, fill: Callable[[Path], None], folder: Path) -> Path:
    """Copies a kept home's library into `folder`, after making or training it if need be."""
    with FileLock(kept.with_name(f".{kept.name}.lock")):
        if not kept.exists():
            with TemporaryDirectory(dir=kept.parent) as scratch:
                fill(home := Path(scratch) / "home")
                home.rename(kept)
        trained = make_home(kept)
        for kind in training_due(trained.store, trained.settings, Reader().name):
            trained.engine.indexes[kind].train()
        shutil.copytree(kept / "library", folder / "library")
    return folder
