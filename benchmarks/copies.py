"""Libraries of each kind with all their pixels, for the commands that read every case.

Each case is a real one, changed a little, so that no two have the same descriptors. It borrows the real one's vector,
since the networks would take too long.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import msgspec
import numpy as np
from numpy.random import Generator

from benchmarks.libraries import real_library
from benchmarks.measuring import Bench
from likecase.cases import Exam, Patient
from likecase.kinds.chest.features import describe_exam, prepare_exam
from likecase.kinds.chest.rows import read_exams
from likecase.kinds.engine import Engine
from likecase.kinds.mammography.features import pack_patch, unpack_patch
from likecase.kinds.nodules.rows import read_nodules
from likecase.kinds.nodules.tables import NoduleTables
from likecase.library.generations import pack_arrays, unpack_arrays
from likecase.pipeline.jobs.pool import Pool
from likecase.search.prepared import PreparedCase
from likecase.tables.rows import sound

Cases = list[PreparedCase[Any]]
BATCH = 250
BORROWED = "the index of vectors is wrong for"
"""What `verify` says of the borrowed vectors, once it has done all of its work."""


def library(bench: Bench, kind: str, size: int) -> Path:
    """The folder of a library of this kind and size, which is built once."""
    folder = bench.work / f"growth-{kind}-{size}"
    index = Engine(folder).indexes[kind]
    if (stored := index.store.state(kind).count()) < size:
        cases = _copies(bench, kind, range(stored, size))
        while batch := list(islice(cases, BATCH)):
            index.update(batch)
    with index.transaction(write=True) as transaction:  # Or a later descriptor would describe every case anew.
        transaction.update_state(index_config=index.config)
    return folder


def _copies(bench: Bench, kind: str, numbers: range) -> Iterator[PreparedCase[Any]]:
    read, changed = _KINDS[kind]
    real = read(bench)
    for number in numbers:
        turn, place = divmod(number, len(real))
        one = real[place]
        case = replace(one.case, id=f"C{number}", patient=Patient(f"{one.case.patient.id}/{turn}"))
        features = {name: value for name, value in one.features.items() if name.endswith("vector")}
        yield PreparedCase(case, "copy", changed(one.material, np.random.default_rng(number)), features, withheld=False)


def _regions(bench: Bench) -> Cases:
    with TemporaryDirectory(dir=bench.work) as scratch:
        index = Engine(real_library(bench, Path(scratch)) / "library").regions
        with index.transaction() as cases:
            return index.prepared(cases, list(cases.records()))


def _turned_region(material: bytes, random: Generator) -> bytes:
    patch = unpack_patch(material)
    side = len(patch.pixels)
    matrix = cv2.getRotationMatrix2D((side / 2, side / 2), random.uniform(0, 360), random.uniform(1, 1.2))
    return pack_patch(replace(patch, pixels=cv2.warpAffine(patch.pixels, matrix, (side, side))))


def _nodules(bench: Bench) -> Cases:
    rows, pool = sound(read_nodules(bench.data / "nodules/library.csv", labelled=True)), Pool()
    prepared = sound(NoduleTables().prepare(rows, pool.map_files))
    pool.close()
    return prepared


def _noisy_nodule(material: bytes, random: Generator) -> bytes:
    stored = msgspec.msgpack.decode(material)
    pixels = np.frombuffer(zlib.decompress(stored["pixels"]), "<i2")
    noisy = pixels + random.integers(-40, 40, len(pixels), np.int16)
    return msgspec.msgpack.encode(stored | {"pixels": zlib.compress(noisy.tobytes(), 1)})


def _exams(bench: Bench) -> Cases:
    """The few real volumes, under the many real reports."""
    folders = sorted((bench.data / "ct-series").iterdir())
    blank = Exam(id="", patient=Patient(""))
    materials = [prepare_exam(blank, "", describe_exam(sorted(one.glob("ct-*")))).material for one in folders]
    rows = sound(read_exams(bench.data / "reports/reports.csv"))
    return [PreparedCase(row.exam(), "", materials[place % len(materials)]) for place, row in enumerate(rows)]


def _jittered_exam(material: bytes, random: Generator) -> bytes:
    arrays = unpack_arrays(material)
    for name in ("features", "layout", "embedding"):
        arrays[name] *= random.normal(1, 0.05, arrays[name].shape)
    return pack_arrays(arrays, compress=True)


_KINDS: dict[str, tuple[Callable[[Bench], Cases], Callable[[bytes, Generator], bytes]]] = {
    "regions": (_regions, _turned_region),
    "nodules": (_nodules, _noisy_nodule),
    "exams": (_exams, _jittered_exam),
}
