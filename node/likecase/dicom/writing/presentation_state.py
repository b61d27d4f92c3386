"""Grayscale Softcopy Presentation States (PS3.3 A.33.1) that put each region's number and votes on its image.

A viewer that applies one ignores the image's own polarity, modality LUT and window, so each repeats them.
"""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from pydicom import Dataset
from pydicom.uid import GrayscaleSoftcopyPresentationStateStorage
from pydicom.valuerep import format_number_as_ds

from likecase.cases import Box, Result
from likecase.dicom import own
from likecase.dicom.attributes import assign, first, number, numbers, text
from likecase.dicom.reading.geometry import groups_of, holder, pixel_spacing
from likecase.dicom.reading.greyscale import is_inverted, read_lut
from likecase.dicom.writing.envelope import Envelope, frame_numbers, identity, outline_within, printable
from likecase.wording import DECISION_SUPPORT, percent

LINES_AN_IMAGE, LETTER_WIDTH = 45, 0.6
"""A line of text gets this fraction of the image's longer side, and a letter this share of a line's height."""
FOOTER_LETTERS, FOOTER_LINES = 80, 12


@dataclass(frozen=True, eq=False)
class _Mark:
    """A region, with the number of its lesion and the header of its image."""

    lesion: int
    result: Result
    box: Box
    image: Dataset

    def group(self, macro: str) -> Dataset:
        """Where the attributes of one macro are, for the region's frame."""
        return holder(self.image, groups_of(self.image, self.result.frame), macro)


def write_presentation_states(envelope: Envelope, images: Mapping[str, Dataset]) -> list[Dataset]:
    """The presentation states of an answer's regions. `images` holds the header of each result's image, by UID.

    Images share one if they agree in study, class, polarity and modality LUT, of which it holds one each.
    A colour image gets none.
    """
    marks = [
        _Mark(lesion, result, result.box, images[result.image_uid])
        for lesion, views in enumerate(envelope.answer.lesions, 1)
        for result in views
        if result.box and result.image_uid and number(images[result.image_uid], "SamplesPerPixel", 1) == 1
    ]
    shared = [(text(m.image, "StudyInstanceUID"), text(m.image, "SOPClassUID"), _grey_scale(m)) for m in marks]
    firsts = [one for place, one in enumerate(shared) if one not in shared[:place]]
    return [
        _state(envelope, instance, [mark for mark, its in zip(marks, shared, strict=True) if its == one])
        for instance, one in enumerate(firsts, 1)
    ]


def _state(envelope: Envelope, instance: int, marks: Sequence[_Mark]) -> Dataset:
    image = marks[0].image
    # A presentation state lies in its images' study, which for a drawing on a prior is not the asker's.
    if (study_uid := text(image, "StudyInstanceUID")) != envelope.identity.StudyInstanceUID:
        hers = identity(image, text(image, "IssuerOfPatientID"))
        envelope = replace(envelope, identity=hers, uid_seed=f"{envelope.uid_seed} {study_uid}")
    state = envelope.new_object("presentation-state", GrayscaleSoftcopyPresentationStateStorage, "PR", instance)
    frames = list({(mark.result.image_uid, mark.result.frame): mark for mark in marks}.values())
    by_series = defaultdict(list)
    for mark in frames:
        by_series[text(mark.image, "SeriesInstanceUID")].append(mark)
    assign(
        state,
        Laterality="",
        ContentLabel=own.LAYER,
        ContentDescription="Likecase marks and votes. Decision support only",
        ContentCreatorName="",
        PresentationCreationDate=state.InstanceCreationDate,
        PresentationCreationTime=state.InstanceCreationTime,
        ReferencedSeriesSequence=[
            assign(Dataset(), SeriesInstanceUID=series_uid, ReferencedImageSequence=_references(held))
            for series_uid, held in by_series.items()
        ],
        DisplayedAreaSelectionSequence=list(map(_whole_area, frames)),
        GraphicLayerSequence=[
            assign(
                Dataset(),
                GraphicLayer=own.LAYER,
                GraphicLayerOrder=1,
                GraphicLayerRecommendedDisplayGrayscaleValue=0xFFFF,
                GraphicLayerDescription=DECISION_SUPPORT[:64],
            )
        ],
        GraphicAnnotationSequence=[*(_annotation(envelope, mark) for mark in marks), _footer(envelope, frames)],
    )
    state.update(_grey_scale(marks[0]))
    if windows := list(filter(None, map(_window, frames))):
        state.SoftcopyVOILUTSequence = windows
    return state


def _references(marks: Sequence[_Mark]) -> list[Dataset]:
    """One item for each image, with the marked frames of a multi-frame one."""
    references = []
    for uid, image in {mark.result.image_uid: mark.image for mark in marks}.items():
        item = assign(Dataset(), ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=uid)
        if frames := frame_numbers(image, *(mark.result.frame for mark in marks if mark.result.image_uid == uid)):
            item.ReferencedFrameNumber = frames
        references.append(item)
    return references


def _whole_area(mark: _Mark) -> Dataset:
    across, down = pixel_spacing(mark.image, mark.result.frame) or (1, 1)
    return assign(
        Dataset(),
        ReferencedImageSequence=_references([mark]),
        DisplayedAreaTopLeftHandCorner=[1, 1],
        DisplayedAreaBottomRightHandCorner=[mark.image.Columns, mark.image.Rows],
        PresentationSizeMode="SCALE TO FIT",
        PresentationPixelAspectRatio=list(Fraction(down / across).limit_denominator(1000).as_integer_ratio()),
    )


def _grey_scale(mark: _Mark) -> Dataset:
    """The image's polarity and modality LUT, which hold for all the images of a presentation state."""
    shared = assign(Dataset(), PresentationLUTShape="INVERSE" if is_inverted(mark.image) else "IDENTITY")
    source = mark.group("PixelValueTransformationSequence")
    slope, intercept = number(source, "RescaleSlope") or 1, number(source, "RescaleIntercept")
    if lut := _lut(mark.image, first(source, "ModalityLUTSequence"), scaled=False):
        shared.ModalityLUTSequence = [assign(lut, ModalityLUTType="US")]
    elif (slope, intercept) != (1, 0):
        unit = text(source, "RescaleType") or ("HU" if text(mark.image, "Modality") == "CT" else "US")
        assign(shared, RescaleSlope=_decimal(slope), RescaleIntercept=_decimal(intercept), RescaleType=unit[:64])
    return shared


def _window(mark: _Mark) -> Dataset | None:
    """The image's first window, or else its first VOI LUT, if it has either."""
    source, item = mark.group("FrameVOILUTSequence"), assign(Dataset(), ReferencedImageSequence=_references([mark]))
    centres, width, function = numbers(source, "WindowCenter"), number(source, "WindowWidth"), "VOILUTFunction"
    if centres and width > 0:
        if text(source, function) in ("SIGMOID", "LINEAR_EXACT"):
            setattr(item, function, text(source, function))
        return assign(item, WindowCenter=_decimal(centres[0]), WindowWidth=_decimal(width))
    lut = _lut(mark.image, first(source, "VOILUTSequence"), scaled=True)
    return assign(item, VOILUTSequence=[lut]) if lut else None


def _lut(image: Dataset, source: Dataset, *, scaled: bool) -> Dataset | None:
    """A LUT in the 16 bits that a presentation state demands, if it is sound. With `scaled`, its entries fill them."""
    if (table := read_lut(source, number(image, "PixelRepresentation") == 1)) is None:
        return None
    (entries, start, greatest), lut = table, Dataset()
    lut.add_new("LUTDescriptor", "SS" if start < 0 else "US", [len(entries) % 65_536, start, 16])
    lut.add_new("LUTData", "OW", (entries * (65_535 / greatest if scaled else 1)).round().astype("<u2").tobytes())
    return lut


def _annotation(envelope: Envelope, mark: _Mark) -> Dataset:
    """A region's box, and its number and votes below it, or above where there is no room.

    Nothing in it reads as a label, or a viewer that saved it again would teach the node its own guess.
    """
    votes = [f"{one.name} {percent(one.vote)}" for one in envelope.wording(mark.result).overlay_votes(mark.result)]
    lines = [f"{own.REGION_NAME} {mark.lesion}", *(votes or [f"{own.NO_VOTE_NAME}: {len(mark.result.matches)}"])]
    outline, size = outline_within(mark.box, mark.image), np.array([mark.image.Columns, mark.image.Rows], float)
    (left, top), bottom, line = outline[0], outline[2, 1], size.max() / LINES_AN_IMAGE
    extent = np.minimum([LETTER_WIDTH * line * max(map(len, lines)), line * len(lines)], size)
    is_below = bottom + line / 2 + extent[1] <= size[1]
    corner = np.clip([left, bottom + line / 2 if is_below else top - line / 2 - extent[1]], 0, size - extent)
    graphic = assign(
        Dataset(),
        GraphicAnnotationUnits="PIXEL",
        GraphicDimensions=2,
        NumberOfGraphicPoints=len(outline),
        GraphicData=outline.ravel().tolist(),
        GraphicType="POLYLINE",
        GraphicFilled="N",
    )
    label = assign(
        _text(lines, "PIXEL", corner.tolist(), (corner + extent).tolist()),
        AnchorPointAnnotationUnits="PIXEL",
        AnchorPoint=[float(left), float(bottom if is_below else top)],
        AnchorPointVisibility="N",
    )
    return assign(_on_layer([mark], label), GraphicObjectSequence=[graphic])


def _footer(envelope: Envelope, frames: Sequence[_Mark]) -> Dataset:
    """The caution and the answer's notes, at the foot of the view."""
    paragraphs = (envelope.disclaimer, *envelope.answer.notes)
    lines = [line for words in paragraphs for line in textwrap.wrap(printable(words), FOOTER_LETTERS)][:FOOTER_LINES]
    return _on_layer(frames, _text(lines, "DISPLAY", [0.02, 0.99 - len(lines) / LINES_AN_IMAGE], [0.98, 0.99]))


def _on_layer(marks: Sequence[_Mark], words: Dataset) -> Dataset:
    references = _references(marks)
    return assign(Dataset(), ReferencedImageSequence=references, GraphicLayer=own.LAYER, TextObjectSequence=[words])


def _text(lines: Sequence[str], units: str, top_left: list[float], bottom_right: list[float]) -> Dataset:
    return assign(
        Dataset(),
        UnformattedTextValue="\r\n".join(lines),
        BoundingBoxAnnotationUnits=units,
        BoundingBoxTopLeftHandCorner=top_left,
        BoundingBoxBottomRightHandCorner=bottom_right,
        BoundingBoxTextHorizontalJustification="LEFT",
    )


def _decimal(amount: float) -> str:
    return format_number_as_ds(float(amount))
