import numpy as np
import pytest
from pydicom import uid

from likecase.cases import Box, Image
from likecase.dicom.pixels import read_image
from likecase.dicom.reading.placing import with_drawings_placed
from likecase.errors import UnusableError
from likecase.kinds.supersession import on_largest_slices
from tests.support import dicom
from tests.support.dicom import STUDY, changed, item, read, save, small_mammogram
from tests.support.tomosynthesis import compressed, drawing_on, synthesised, volume

BOX = Box(10, 20, 30, 40)
SLICES = [Image(np.roll(dicom.ramp().pixels, 7 * place), (0.1 + place / 100, 0.1)) for place in range(5)]


@pytest.mark.parametrize(
    "storage",
    [None, {}, {"offsets": "none"}, {"offsets": "extended"}, {"fragments": 3}, {"fragments": 3, "offsets": "none"}],
    ids=str,
)
def test_one_slice_is_read_with_its_own_window_and_spacing_and_no_other_is_decoded(tmp_path, storage):
    stored = volume(STUDY, SLICES)
    path = save(tmp_path, stored if storage is None else compressed(stored, spoiled=(1, 3), **storage))
    for frame in (0, 2, 4):
        image = read_image(path, frame)
        assert np.array_equal(image.pixels, SLICES[frame].pixels)
        assert (image.spacing, image.image_type) == (pytest.approx(SLICES[frame].spacing), "slice")
    with pytest.raises(UnusableError, match="no frame 6: its last is 5"):
        read_image(path, 5)


def test_volumes_synthesised_views_and_projections_are_told_apart(tmp_path):
    stored_as_ct = changed(small_mammogram(), SOPClassUID=uid.CTImageStorage)
    projections = changed(volume(STUDY, SLICES), SOPClassUID=uid.BreastProjectionXRayImageStorageForProcessing)
    generated = small_mammogram(ImageType=["DERIVED", "PRIMARY", "TOMO_PROJ", "GENERATED_2D"])
    found = [
        read(tmp_path, one)
        for one in (
            volume(STUDY, SLICES, "R", "MLO"),
            stored_as_ct,
            synthesised(STUDY, SLICES[0]),
            generated,
            projections,
        )
    ]
    assert [(one.kind, one.image_type, one.frames) for one in found] == [
        ("tomosynthesis", "slice", 5),
        ("tomosynthesis", "slice", 1),
        *[("mammogram", "synthesised", 1)] * 2,
        ("unused", "", 1),
    ]
    assert (found[0].laterality, found[0].view, found[0].burned_in_text) == ("R", "MLO", False)


def frames_of(folder, drawn, image):
    drawings = with_drawings_placed(read(folder, drawn), [read(folder, image)]).drawings
    return [(one.frame if one.names_frame else None, one.box) for one in on_largest_slices(drawings)]


@pytest.mark.parametrize(("frames", "found"), [(1, 0), (4, 3), ([2, 3, 4], 2), (None, None)])
def test_an_sr_or_a_presentation_state_names_its_slice_or_none(tmp_path, frames, found):
    image = volume(STUDY, SLICES)
    assert frames_of(tmp_path, drawing_on(image, frames, BOX), image) == [(found, BOX)]
    for own, whole in ((frames, None), (None, frames)):
        marked = dicom.annotation("POLYLINE", np.ravel(BOX.outline).tolist())
        marked.ReferencedImageSequence = [changed(dicom.reference(image), ReferencedFrameNumber=own)]
        state = dicom.presentation_state(STUDY, image, [marked])
        changed(state.ReferencedSeriesSequence[0].ReferencedImageSequence[0], ReferencedFrameNumber=whole)
        assert frames_of(tmp_path, state, image) == [(found, BOX)]


@pytest.mark.parametrize("by", ["frame number", "position", "position alone"])
def test_a_segment_over_several_slices_lies_where_it_is_largest(tmp_path, by):
    image, mask = volume(STUDY, [dicom.ramp()] * 5), np.zeros((5, 96, 64), bool)
    mask[1:4, 25:55, 15:35] = mask[3, 20:60, 10:40] = True
    for place, frame in enumerate(image.PerFrameFunctionalGroupsSequence):
        image.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence = frame.pop("PixelMeasuresSequence").value
        frame.FrameContentSequence = [item(StackID="1", InStackPositionNumber=place + 1)]
    segmentation = dicom.segmentation(changed(image, PositionReferenceIndicator=""), mask)
    for frame in segmentation.PerFrameFunctionalGroupsSequence if by != "frame number" else ():
        del frame.DerivationImageSequence
    if by == "position alone":
        changed(segmentation, SourceImageSequence=None, ReferencedSeriesSequence=None)
    assert frames_of(tmp_path, segmentation, image) == [(3, BOX)]
