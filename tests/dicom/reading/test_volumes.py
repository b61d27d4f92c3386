import random
from dataclasses import astuple

import numpy as np
import PIL.Image
import pytest
from pydicom import encaps, uid

from likecase.cases import Box, Volume
from likecase.demo import objects
from likecase.dicom.reading.slices import read_ct_slice
from likecase.dicom.reading.volumes import candidate_series, read_volume
from likecase.errors import UnusableError
from tests.support.dicom import STUDY, changed, item, ramp, save

PATTERN = np.random.default_rng(0).integers(-1000, 1000, (20, 28))
VOXELS = (PATTERN + 10 * np.arange(12)[:, None, None]).astype(np.int16)
SPACING = (25.0, 0.5, 0.75)


def series(voxels=VOXELS, spacing=SPACING, **attributes):
    return [changed(one, **attributes) for one in objects.ct_series(STUDY, Volume(voxels, spacing))]


def saved(folder, datasets):
    paths = [save(folder, one) for one in datasets]
    random.Random(0).shuffle(paths)
    return paths


def assert_is_original(volume):
    assert volume.voxels.dtype == np.int16
    assert np.array_equal(volume.voxels, VOXELS)
    assert volume.spacing == pytest.approx(SPACING)


def test_shuffled_duplicate_missing_and_damaged_slices_give_the_whole_volume(tmp_path):
    slices = series(InstanceNumber=1)
    second_pass = series(VOXELS + 99, SeriesInstanceUID=slices[0].SeriesInstanceUID, AcquisitionNumber=2)[:3]
    cut = save(tmp_path, slices.pop(8))
    cut.write_bytes(cut.read_bytes()[:-10])
    del slices[4:6]
    assert_is_original(read_volume([cut, *saved(tmp_path, second_pass + slices)]))


@pytest.mark.parametrize("told_by", ["acquisition", "instance number", "position"])
@pytest.mark.parametrize("offsets", [(0.3,), (-0.3,), (0.3, 0.7), (12.5,)])
def test_passes_at_nearby_positions_do_not_interleave(tmp_path, told_by, offsets):
    slices = series()
    for number, offset in enumerate(offsets, 1):
        for one in series(VOXELS + 99, SeriesInstanceUID=slices[0].SeriesInstanceUID):
            one.ImagePositionPatient[2] += offset
            if told_by == "acquisition":
                one.AcquisitionNumber += number
            else:
                one.InstanceNumber += 100 * number
            slices.append(one)
    if told_by == "position":
        for number, one in enumerate(sorted(slices, key=lambda one: -one.ImagePositionPatient[2])):
            one.InstanceNumber = number
    volume = read_volume(saved(tmp_path, slices))
    if told_by != "position":
        assert_is_original(volume)
    else:
        # Passes half a step apart that nothing tells apart are one finer pass.
        assert len(volume.voxels) == len(VOXELS) * (2 if offsets == (12.5,) else 1)


@pytest.mark.parametrize("size", [1, 4])
def test_acquisitions_that_follow_each_other_are_one_pass(tmp_path, size):
    slices = [changed(one, AcquisitionNumber=at // size) for at, one in enumerate(series())]
    assert_is_original(read_volume(saved(tmp_path, slices)))


def test_shuffled_instance_numbers_lose_no_slice(tmp_path):
    numbers = random.Random(1).sample(range(len(VOXELS)), len(VOXELS))
    slices = [changed(one, InstanceNumber=number) for number, one in zip(numbers, series(), strict=True)]
    assert candidate_series(paths := [save(tmp_path, one) for one in slices]) == [paths]


def test_one_undecodable_slice_counts_as_missing_but_many_do_not(tmp_path):
    slices = series()
    for spoiled in (3, 6):
        slices[spoiled].file_meta.TransferSyntaxUID = uid.JPEGLSLossless
        slices[spoiled].PixelData = encaps.encapsulate([b"junk"])
        if spoiled == 3:
            assert_is_original(read_volume(saved(tmp_path, slices)))
    with pytest.raises(UnusableError, match="pixel data is damaged"):
        read_volume(saved(tmp_path, slices))


@pytest.mark.parametrize(
    ("orientation", "stored", "spacing"),
    [
        ([-1, 0, 0, 0, 1, 0], VOXELS[:, :, ::-1], SPACING),
        ([-1, 0, 0, 0, -1, 0], VOXELS[:, ::-1, ::-1], SPACING),
        ([0, 1, 0, -1, 0, 0], VOXELS[:, :, ::-1].transpose(0, 2, 1), (25.0, 0.75, 0.5)),
    ],
    ids=["feet first", "prone", "on her side"],
)
def test_any_axial_orientation_is_turned_upright(tmp_path, orientation, stored, spacing):
    slices = series(np.ascontiguousarray(stored), spacing, ImageOrientationPatient=orientation)
    assert_is_original(read_volume(saved(tmp_path, slices)))
    one = read_ct_slice(save(tmp_path, slices[0]))
    assert (np.array_equal(one.hounsfield, VOXELS[0]), one.spacing) == (True, (0.75, 0.5))
    x, y, width, height = map(int, astuple(one.box(Box(2, 3, 5, 7))))
    assert sorted(one.hounsfield[y : y + height, x : x + width].flat) == sorted(stored[0, 3:10, 2:7].flat)


def test_slices_without_positions_follow_their_numbers(tmp_path):
    assert_is_original(read_volume(saved(tmp_path, series(ImagePositionPatient=None, ImageOrientationPatient=None))))


def test_padding_becomes_air(tmp_path):
    voxels = VOXELS.copy()
    voxels[:, 0], voxels[:, 1] = 3071, -3024
    slices = series(voxels)
    for one in slices:
        one.add_new("PixelPaddingValue", "SS", 4095)
    assert (read_volume(saved(tmp_path, slices)).voxels[:, :2] == -1024).all()


def test_a_stray_slice_does_not_blow_up_the_volume(tmp_path):
    slices = series()
    slices[-1].ImagePositionPatient = [0, 0, -1e9]
    assert len(read_volume(saved(tmp_path, slices)).voxels) <= 4 * len(slices) + 1


def test_the_thin_original_series_that_covers_the_chest_comes_first(tmp_path):
    best_first = [
        series(),
        series(VOXELS[::2], (50, 0.5, 0.75)),
        series(spacing=(24, 0.5, 0.75), ImageType=["DERIVED", "SECONDARY", "REFORMATTED"]),
        series(spacing=(1, 0.5, 0.75)),
        series(spacing=(23, 0.5, 0.75), BodyPartExamined="ABDOMEN", SeriesDescription=""),
    ]
    never = [
        *series(VOXELS[:1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        *series(ImageOrientationPatient=[1, 0, 0, 0, 0, -1]),
        objects.report(STUDY, "Clear."),
    ]
    expected = [[save(tmp_path, one) for one in slices] for slices in best_first]
    others = saved(tmp_path, never)
    everything = others + [path for paths in reversed(expected) for path in paths]
    assert candidate_series(everything) == expected
    assert_is_original(read_volume(everything))
    with pytest.raises(UnusableError, match="no axial CT series"):
        read_volume(others)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_enhanced_ct_is_read_from_its_functional_groups(tmp_path, syntax):
    dataset = objects.header(STUDY, uid.EnhancedCTImageStorage, "CT")
    dataset.set_pixel_data((VOXELS[::-1] + 1024).astype("<u2"), "MONOCHROME2", 16, generate_instance_uid=False)
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.75])],
            PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1024)],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, 25 * index])]) for index in range(len(VOXELS))
    ]
    if syntax.is_compressed:
        dataset.compress(syntax, generate_instance_uid=False)
    assert_is_original(read_volume([save(tmp_path, dataset)]))


@pytest.mark.parametrize("modality", ["CT", "OT", "picture"])
def test_a_teaching_slice_stays_eight_bit(tmp_path, modality):
    grey, path = ramp().pixels, tmp_path / "slice.png"
    PIL.Image.fromarray(grey).save(path)
    if modality != "picture":
        dataset = objects.header(STUDY, uid.SecondaryCaptureImageStorage, modality)
        dataset.set_pixel_data(grey, "MONOCHROME2", 8, generate_instance_uid=False)
        path = save(tmp_path, dataset)
    assert candidate_series([path]) == [[path]]
    voxels = read_volume([path]).voxels
    assert voxels.dtype == np.uint8
    assert np.array_equal(voxels, grey[None])
    if modality != "picture":
        with pytest.raises(UnusableError, match="not Hounsfield units"):
            read_ct_slice(path)


def test_a_replaced_file_is_read_anew(tmp_path):
    path = save(tmp_path, series()[0])
    read_volume([path])
    save(tmp_path, series(RescaleIntercept=-1000)[0]).replace(path)
    assert np.array_equal(read_volume([path]).voxels[0], VOXELS[0] + 24)
