"""What the library keeps of a nodule's pixels, and the features made from that. None of it needs the library."""

import zlib
from dataclasses import astuple
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from likecase.cases import Box
from likecase.dicom.reading.slices import read_ct_slice
from likecase.kinds.nodules.schema import Nodule
from likecase.mammo import sift
from likecase.nodules import descriptor
from likecase.nodules.descriptor import Description
from likecase.nodules.patches import Patch, cut
from likecase.nodules.version import descriptor_version
from likecase.search.prepared import PreparedCase


class _Material(msgspec.Struct):
    pixels: bytes
    """Little-endian Hounsfield units, deflated."""
    columns: int
    spacing: tuple[float, float]
    box: tuple[float, float, float, float]
    size_mm: float
    """As Likecase measured it."""
    found: dict[str, list[float]] = {}
    """Where the descriptor of that version found the nodule, so that training need not run its network again."""


def read_patch(path: Path, box: Box, frame: int = 0) -> Patch:
    """The patch around a box in a CT file's own pixels. Raises UnusableError if the file or the box gives none."""
    ct = read_ct_slice(path, frame)
    return cut(ct.hounsfield, ct.spacing, ct.box(box))


def prepare_nodule(nodule: Nodule, source: str, patch: Patch, described: Description) -> PreparedCase[Nodule]:
    pixels = zlib.compress(patch.hounsfield.astype("<i2").tobytes())
    found = {descriptor_version(): list(map(float, astuple(described.found)))}
    material = _Material(pixels, patch.hounsfield.shape[1], patch.spacing, astuple(patch.box), described.size_mm, found)
    features: dict[str, NDArray[Any]] = {"vector": described.vector, "dense": sift.describe_grid(described.margin_view)}
    return PreparedCase(nodule, source, msgspec.msgpack.encode(material), features)


def unpack_patch(material: bytes) -> Patch:
    stored = msgspec.msgpack.decode(material, type=_Material)
    pixels = np.frombuffer(zlib.decompress(stored.pixels), "<i2").reshape(-1, stored.columns)
    return Patch(pixels, stored.spacing, Box(*stored.box))


def measured_size(material: bytes) -> float:
    return msgspec.msgpack.decode(material, type=_Material).size_mm


def describe(material: bytes, name: str) -> NDArray[Any]:
    """The "vector" of a stored nodule, or its "dense" SIFT descriptors."""
    found = msgspec.msgpack.decode(material, type=_Material).found.get(descriptor_version())
    if found and name == "dense":
        return sift.describe_grid(descriptor.margin_view(unpack_patch(material), Box(*found)))
    described = _description(material)
    return described.vector if name == "vector" else sift.describe_grid(described.margin_view)


@lru_cache(1)
def _description(material: bytes) -> Description:
    return descriptor.describe(unpack_patch(material))
