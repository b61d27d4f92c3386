"""The one route from stored values to grey levels (PS3.3 C.11), as a lookup table."""

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid

from likecase.dicom.attributes import first, number, numbers, text, value
from likecase.dicom.reading.frames import Codes, Frames
from likecase.dicom.reading.geometry import groups_of, holder

Levels = NDArray[np.float64]


def is_for_processing(header: Dataset) -> bool:
    return (
        text(header, "SOPClassUID") == uid.DigitalMammographyXRayImageStorageForProcessing
        or text(header, "PresentationIntentType") == "FOR PROCESSING"
    )


def is_inverted(header: Dataset) -> bool:
    """Whether the least value is shown white. The two attributes say the same thing, so together they invert once."""
    return (
        text(header, "PhotometricInterpretation") == "MONOCHROME1" or text(header, "PresentationLUTShape") == "INVERSE"
    )


def grey_table(header: Dataset, frames: Frames, codes: Codes, index: int = 0) -> NDArray[np.uint8]:
    """The grey level of every code, for the frame at `index`: dense tissue is bright and padding is 0."""
    stored = frames.depth.stored_values()
    padding = frames.depth.is_padding(stored)
    step = max(min(codes.shape) // 256, 1)
    sample = codes[::step, ::step].ravel()
    sample = sample[~padding[sample]]
    if not sample.size:
        return np.zeros(len(stored), np.uint8)
    inverted = is_inverted(header)

    if is_for_processing(header):
        # C.8.11.3.1.2: with a sign of +1, greater values mean more X-rays. Only without one does the display tell.
        sign = number(header, "PixelIntensityRelationshipSign") or (1 if inverted else -1)
        exposure = stored - stored.min() if sign > 0 else stored.max() - stored
        levels = _attenuation(exposure, sample, text(header, "PixelIntensityRelationship") == "LOG")
    else:
        frame = groups_of(header, index)
        values = _modality(holder(header, frame, "PixelValueTransformationSequence"), stored, frames)
        levels = _voi(holder(header, frame, "FrameVOILUTSequence"), values, sample, frames)
        levels = 1 - levels if inverted else levels
    # Rounding twice makes a level and its inverted twin agree where they fall on a half.
    return np.where(padding, 0, (levels.clip(0, 1) * 255).round(6).round()).astype(np.uint8)


def _modality(header: Dataset, stored: NDArray[np.int32], frames: Frames) -> Levels:
    if (mapped := _through_lut(first(header, "ModalityLUTSequence"), stored.astype(float), frames)) is not None:
        return mapped[0]
    return stored * float(number(header, "RescaleSlope") or 1) + number(header, "RescaleIntercept")


def _voi(header: Dataset, x: Levels, sample: Codes, frames: Frames) -> Levels:
    """The first window, else the first VOI LUT, else the range of values."""
    centres, width = numbers(header, "WindowCenter"), number(header, "WindowWidth")
    if centres and width > 0:
        function = text(header, "VOILUTFunction")
        if function == "SIGMOID":  # C.11.2.1.3.1, as tanh, which cannot overflow
            return 0.5 + 0.5 * np.tanh(2 * (x - centres[0]) / width)
        if function == "LINEAR_EXACT" or width <= 1:  # C.11.2.1.3.2
            return (x - centres[0]) / width + 0.5
        return (x - (centres[0] - 0.5)) / (width - 1) + 0.5  # C.11.2.1.2.1
    if (mapped := _through_lut(first(header, "VOILUTSequence"), x, frames)) is not None:
        return mapped[0] / mapped[1]
    low, high = x[sample].min(), x[sample].max()
    # Values that use little of a deep range, such as 12 bits declared as 16, would come out nearly flat.
    if frames.depth.stored <= 8 or high - low >= np.ptp(x) / 4:
        low, high = x.min(), x.max()
    return (x - low) / ((high - low) or 1)


def _through_lut(lut: Dataset, x: Levels, frames: Frames) -> tuple[Levels, int] | None:
    """The mapped values and the greatest possible one (C.11.1.1), unless the LUT is absent or malformed."""
    if (table := read_lut(lut, frames.depth.signed)) is None:
        return None
    entries, start, greatest = table
    return entries[(x - start).clip(0, len(entries) - 1).astype(int)], greatest


def read_lut(lut: Dataset, signed: bool) -> tuple[Levels, int, int] | None:
    """A LUT's entries, the first value mapped and the greatest possible entry, unless it is absent or malformed."""
    descriptor = numbers(lut, "LUTDescriptor")
    if len(descriptor) != 3 or not (data := value(lut, "LUTData")):
        return None
    count, start, bits = int(descriptor[0]) % 65_536 or 65_536, int(descriptor[1]), min(int(descriptor[2]), 16)
    if isinstance(data, bytes):
        order = ">" if lut.original_encoding[1] is False else "<"
        narrow = len(data) < 2 * count and bits == 8
        entries = np.frombuffer(data, "u1" if narrow else f"{order}u2", len(data) // (1 if narrow else 2)).astype(float)
    else:
        entries = np.array(numbers(lut, "LUTData"))
    if len(entries) < count:
        return None
    if signed and start >= 32_768:
        start -= 65_536
    # Many LUTs declare 16 bits and hold 12, and some the reverse, so the entries themselves set the scale.
    greatest = int(entries[:count].max())
    bits = min(bits, bits_used(greatest)) if 0 < greatest < 2**bits else bits_used(greatest)
    return entries[:count], start, 2**bits - 1


def bits_used(greatest: int) -> int:
    """The least of the usual depths that holds a value."""
    return next((bits for bits in (8, 10, 12, 14) if greatest < 1 << bits), 16)


def _attenuation(exposure: NDArray[np.int32], sample: Codes, logarithmic: bool) -> Levels:
    """For raw detector values: the logarithm of exposure, windowed on the breast."""
    attenuation = -exposure.astype(float) if logarithmic else -np.log1p(exposure.astype(float))
    seen = np.sort(attenuation[sample])
    # Lead markers and collimator blades stop nearly everything; clipping keeps them from passing for the breast.
    seen = seen.clip(None, np.quantile(seen, 0.97))
    split = seen.mean()
    for _ in range(10):  # Ridler and Calvard's threshold between air and tissue
        if seen[0] < split < seen[-1]:
            split = (seen[seen < split].mean() + seen[seen >= split].mean()) / 2
    tissue = attenuation[sample][attenuation[sample] >= min(split, seen[-1])]
    thin, dense = np.quantile(tissue, [0.1, 0.98])
    low, high = max(thin - 0.6 * (dense - thin), seen[0]), dense + 0.3 * (dense - thin)
    return (attenuation - low) / ((high - low) or 1)
