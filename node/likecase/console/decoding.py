"""Decodes mammograms and CT slices for the viewer. This runs in the console's worker."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from likecase.cases import Patient, Volume
from likecase.console.open_images import Display, Frame, OpenImage, Preset, StoredFrame
from likecase.dicom.attributes import number, text
from likecase.dicom.pixels import CodedImage, read_coded, read_image
from likecase.dicom.reading import limits
from likecase.dicom.reading.files import is_dicom, read_file
from likecase.dicom.reading.frames import look_up
from likecase.dicom.reading.instances import read_damaged
from likecase.dicom.reading.series import Slice, axial_series, slices_of
from likecase.dicom.reading.slices import AIR, hounsfield, is_transposed, upright, upright_spacing
from likecase.errors import UnusableError
from likecase.kinds.mammography.loading import takes_drawings
from likecase.mammo.patches import Mammogram
from likecase.storage.instances import StoredInstance, files

CT_PRESETS = Preset("Lung", -600, 1500), Preset("Soft tissue", 40, 400), Preset("Bone", 400, 1800)
GREY_PRESETS = (Preset("As sent", 127.5, 255),)
CURVE_POINTS = 129
_WHAT_IS_SHOWN = "only mammograms and axial CT slices can be opened"


def preload() -> None:
    """Do nothing but have this module imported."""


def open_received(stored: StoredInstance) -> OpenImage:
    """A received mammogram, or a tomosynthesis volume at its middle slice. Each slice is decoded when it is shown."""
    if not takes_drawings(stored):
        raise UnusableError(stored.reason or _WHAT_IS_SHOWN)
    path = files([stored])[0]
    if (count := stored.instance.frames) <= 1:
        return _open_mammogram(path, None)
    display = replace(_open_mammogram(path, None, count // 2).display, slices=count, first=count // 2)
    return OpenImage(display, tuple(StoredFrame(stored.key, index) for index in range(count)))


def volume_frame(path: Path, index: int) -> Frame | StoredFrame:
    """One slice of a received tomosynthesis volume."""
    return _open_mammogram(path, None, index).frames[0]


def open_series(wanted: StoredInstance, series: Sequence[StoredInstance]) -> OpenImage:
    """A received CT series, at the slice `wanted`. No pixels are read yet."""
    keys = {one.path: one.key for one in series}
    stacks = [stack.slices for stack in axial_series(files(series))]
    slices = next((stack for stack in stacks if any(one.frames.data.path == wanted.path for one in stack)), stacks[0])
    frames = tuple(StoredFrame(keys[one.frames.data.path], one.index) for one in slices)
    own = [place for place, frame in enumerate(frames) if frame.key == wanted.key] or range(len(frames))
    return OpenImage(_ct_display(slices, own[len(own) // 2]), frames, is_ct=True)


def open_upload(paths: Sequence[Path]) -> OpenImage:
    """One mammogram, or the best series among some CT files."""
    dicom = [path for path in paths if is_dicom(path)]
    modalities = {text(read_file(path).header, "Modality") for path in dicom}
    if "CT" in modalities:
        slices = axial_series(dicom)[0].slices
        limits.VOXELS.check(len(slices) * slices[0].frames.rows * slices[0].frames.columns)
        patient = _patient_of(slices[0].frames.data.path)
        return OpenImage(_ct_display(slices, len(slices) // 2), tuple(map(_frame_of, slices)), True, patient)
    if modalities & {"MR", "PT", "US"}:
        raise UnusableError(_WHAT_IS_SHOWN)
    if len(paths) != 1:
        raise UnusableError("choose one mammogram, or the DICOM files of one CT series")
    if dicom and number(read_file(dicom[0]).header, "NumberOfFrames") > 1:
        raise UnusableError("a tomosynthesis volume is not uploaded: send it from the PACS, and open it under Images")
    return _open_mammogram(paths[0], _patient_of(dicom[0]) if dicom else None)


def ct_frame(path: Path, index: int) -> Frame:
    """One slice of a received CT file."""
    for one in slices_of(path):
        if one.index == index:
            return _frame_of(one)
    raise UnusableError("the series has changed: load the page again")


def _patient_of(path: Path) -> Patient | None:
    with suppress(UnusableError):
        return patient if (patient := read_damaged(path).patient).id else None
    return None


def _frame_of(one: Slice) -> Frame:
    spacing = upright_spacing(one)
    if one.in_hounsfield_units:
        voxels = hounsfield(next(one.frames.read([one.index])), one)
    else:
        voxels = upright(read_image(one.frames.data.path).pixels, one)
    volume = Volume(np.ascontiguousarray(voxels)[None], (one.thickness, spacing[0], spacing[1]) if spacing else None)
    return Frame((volume.voxels[0].astype(np.int32) - AIR * one.in_hounsfield_units).astype(np.uint16), volume)


def _ct_display(slices: Sequence[Slice], first: int) -> Display:
    top = slices[0]
    rows, columns = (
        (top.frames.columns, top.frames.rows) if is_transposed(top) else (top.frames.rows, top.frames.columns)
    )
    down, across = upright_spacing(top) or (1, 1)
    return Display(
        width=columns,
        height=rows,
        spacing=(across, down),
        measured=bool(top.spacing),
        presets=CT_PRESETS if top.in_hounsfield_units else GREY_PRESETS,
        offset=AIR * top.in_hounsfield_units,
        slices=len(slices),
        first=first,
    )


def _open_mammogram(path: Path, patient: Patient | None, frame: int | None = None) -> OpenImage:
    coded = read_coded(path, upright=True, frame=frame)
    mammogram = Mammogram(coded.image)
    brightness, greys = _rising(coded)
    pixels = look_up(brightness, coded.codes)
    # The default window spans the values over which the node's own grey levels change, and takes their curve.
    low = int(np.searchsorted(greys, greys[0], "right")) - 1
    high = max(int(np.searchsorted(greys, greys[-1])), low + 1)
    curve = np.interp(np.linspace(low, high, CURVE_POINTS), np.arange(len(greys)), greys)
    sample = pixels[:: max(len(pixels) // 256, 1), :: max(pixels.shape[1] // 256, 1)]
    tissue = sample[greys[sample] > 24]
    windows = {"As sent": (low, high), "Full range": (sample.min(), sample.max())}
    if tissue.size:
        thin, middle, dense = np.quantile(tissue, [0.05, 0.5, 0.999])
        windows |= {"More contrast": (thin, dense), "Dense tissue": (middle, dense)}
    display = Display(
        width=pixels.shape[1],
        height=pixels.shape[0],
        spacing=mammogram.spacing,
        measured=mammogram.spacing == coded.spacing,
        presets=tuple(Preset(name, (int(a) + int(b)) / 2, max(int(b) - int(a), 1)) for name, (a, b) in windows.items()),
        curve=tuple(map(round, curve.tolist())),
    )
    return OpenImage(display, (Frame(pixels, mammogram),), patient=patient)


def _rising(coded: CodedImage) -> tuple[np.ndarray, np.ndarray]:
    """Each code's value on a scale that rises with brightness from 0, and the grey level of each such value."""
    values, shown = coded.values, ~coded.is_padding
    is_inverted = coded.greys[shown][values[shown].argmin()] > coded.greys[shown][values[shown].argmax()]
    brightness = np.where(shown, values.max() - values if is_inverted else values - values.min(), 0)
    greys = np.zeros(brightness.max() + 1, np.uint8)
    greys[brightness[shown]] = coded.greys[shown]
    return brightness.astype(np.uint16), np.maximum.accumulate(greys)
