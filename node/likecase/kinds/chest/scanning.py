"""Describes the slices that stand for a CT series: several at once, and each as soon as it has come."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from likecase.chest.description import Description, describe
from likecase.chest.slices import SMALLEST_SIDE, LungSlice, aspect_of, describe_slice, is_on_level
from likecase.dicom.reading.series import Slice, axial_series, slices_of
from likecase.dicom.reading.slices import hounsfield, upright_spacing
from likecase.dicom.reading.volumes import SeriesVolume
from likecase.kinds.ahead import ArrivingRequest, Workspace
from likecase.storage.instances import StoredInstance, files

HEADERS_A_STEP = 8
LARGEST_KEPT_SIDE = 1024

Started = tuple[float, Future[LungSlice | None]]
"""The aspect of the pixels with which a slice is being described, and the result."""


def describe_ahead(request: ArrivingRequest) -> None:
    """Read the headers of the new slices, and start to describe those that will probably stand for the exam."""
    if not (new := [one for one in request.new if one.instance.kind == "ct"]):
        return
    read: list[tuple[StoredInstance, Slice]] = []
    for start in range(0, len(new), HEADERS_A_STEP):
        request.give_way()
        with request.opening(some := new[start : start + HEADERS_A_STEP]):
            read += [(stored, one) for stored in some for path in files([stored]) for one in slices_of(path)]
    steps, workspace = _steps(request.sent), request.workspace
    for stored, one in read:
        if _is_likely_to_be_used(one, steps) and not workspace.get(key := _key(one.frames.data.path)):
            workspace.await_thread(request.give_way)
            with request.opening([stored]):
                pixels, (down, across) = hounsfield(next(one.frames.read([one.index])), one), upright_spacing(one)
                request.keep(key, (down / across, workspace.start(describe_slice, pixels, down / across)))


def _steps(sent: Sequence[StoredInstance]) -> dict[str, float]:
    """The least distance between two slices of each series so far, where there are two."""
    heights: dict[str, set[float]] = {}
    for instance in (one.instance for one in sent if one.instance.kind == "ct"):
        heights.setdefault(instance.series_uid, set()).update(p.position[2] for p in instance.planes if p.position)
    return {series: float(np.diff(sorted(found)).min()) for series, found in heights.items() if len(found) > 1}


def _is_likely_to_be_used(one: Slice, steps: dict[str, float]) -> bool:
    """Whether a slice lies on a level, in the first of the finest series so far. A wrong guess costs only time."""
    sides = one.frames.rows, one.frames.columns
    is_usual = one.in_hounsfield_units and one.spacing and one.frames.count == 1 and not one.doubtful
    if one.height is None or not (is_usual and SMALLEST_SIDE <= min(sides) <= max(sides) <= LARGEST_KEPT_SIDE):
        return False
    finest = min(steps, key=lambda series: round(steps[series], 2), default=one.series_uid)
    return one.series_uid == finest and is_on_level(one.height, min(steps.get(finest, np.inf), one.thickness))


def describe_series(workspace: Workspace, paths: Sequence[Path], *, vois: bool) -> Description:
    """Describe the files of one series, with whatever was started ahead."""
    volume = SeriesVolume(axial_series(paths)[0])
    aspect = aspect_of(volume)

    def describer(indexes: Sequence[int]) -> Iterator[LungSlice | None]:
        futures = {}
        for index in indexes:
            source = volume.source_of(index)
            started: Started | None = workspace.get(_key(source.frames.data.path)) if source else None
            if started and started[0] == aspect:
                futures[index] = started[1]
        missing = [index for index in indexes if index not in futures]
        for index, pixels in zip(missing, volume.slices(missing), strict=True):
            futures[index] = workspace.start(describe_slice, pixels, aspect)
            workspace.await_thread()
        return (futures[index].result() for index in indexes)

    return describe(volume, describer, workspace.threads.map, vois=vois)


def _key(path: Path) -> tuple[str, str]:
    """A file's name is a digest of its content."""
    return "slice", path.name
