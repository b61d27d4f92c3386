"""Every public sample that other software wrote is used, or set aside with a reason."""

from dataclasses import astuple

import numpy as np
import pytest
from pydicom import dcmread
from pydicom.pixels import apply_modality_lut, apply_windowing

from likecase.dicom.pixels import read_image
from likecase.dicom.reading.instances import read_instance
from likecase.dicom.reading.placing import with_drawings_placed
from likecase.dicom.reading.volumes import read_volume
from likecase.settings import LabelWords

OUTCOMES = {
    "gsps/*-image.dcm": "does not say",
    "gsps/points-pixel.dcm": "no shape that encloses",
    "gsps/*": "drawing",
    "mg/ge-for-processing-header.dcm": "a header with",
    "mg/*": "mammogram",
    "sr/basic-text-*": "report",
    "sr/encapsulated-pdf.dcm": "machine's recording",
    "sr/key-objects.dcm": "selection",
    "sr/radiation-dose.dcm": "radiation dose report",
    "sr/*": "drawing",
}


def read(path):
    return read_instance(path, LabelWords())


def test_each_sample_is_used_or_set_aside_with_a_reason(data):
    paths = list((data / "dicom").glob("*/*.dcm"))
    assert len(paths) >= 30
    for path in paths:
        expected, instance = next(words for pattern, words in OUTCOMES.items() if path.match(pattern)), read(path)
        assert expected in instance.reason if " " in expected else instance.kind == expected, path.name


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("gsps/circle-pixel", 1, (128, 128, 256, 256)),
        ("gsps/curve-pixel", 1, (128, 128, 256, 256)),
        ("gsps/ellipse-display", 1, (128, 192, 256, 128)),
        ("gsps/ellipse-pixel", 1, (128, 192, 256, 128)),
        ("gsps/polygon-display", 1, (128, 128, 256, 256)),
        ("gsps/polygon-pixel", 1, (128, 128, 256, 256)),
        ("sr/dwv-circle", 3, (4, 4, 4, 4)),
        ("sr/dwv-rectangle", 3, (4, 4, 6, 4)),
        ("sr/dwv-ruler", 3, (4, 4, 4, 4)),
        ("sr/cornerstone-measurements", 5, (295.5, 285, 93, 69)),
        ("sr/tid1500-groups", 2, (35, 45, 20, 20)),
    ],
)
def test_viewers_drawings_give_their_boxes(data, name, count, first):
    drawings = read(data / f"dicom/{name}.dcm").drawings
    assert len(drawings) == count
    assert astuple(drawings[0].box) == pytest.approx(first, abs=0.2)
    assert all(drawing.by_person and drawing.series_uid for drawing in drawings)


def test_a_real_nodule_is_one_drawing_at_its_largest_slice_with_its_readers_rating(data):
    folder = data / "ct-series/LIDC-IDRI-0001"
    instances = {path: read(path) for path in folder.iterdir()}
    placed = {path: with_drawings_placed(one, list(instances.values())).drawings for path, one in instances.items()}
    outlines = set()
    for path in folder.glob("seg-*"):
        frames, (drawing,) = dcmread(path).pixel_array, placed[path]
        largest = frames[frames.sum((1, 2)).argmax()]
        assert (drawing.box.x, drawing.box.y) == (largest.any(0).argmax(), largest.any(1).argmax())
        assert len(drawing.other_images) == frames.any((1, 2)).sum() - 1
        outlines.add((drawing.image_uid, drawing.box))
    evaluated = [drawing for path in folder.glob("sr-*") for drawing in placed[path]]
    assert {(drawing.image_uid, drawing.box) for drawing in evaluated} == outlines
    for drawing in evaluated:
        stated = {one.name.meaning: one.value for one in drawing.evaluations}
        assert drawing.by_person
        assert stated["Malignancy"].value in ("904", "905")
        assert drawing.size_mm((0.703, 0.703)) == pytest.approx(float(stated["Diameter"].value), rel=0.15)


@pytest.mark.parametrize("name", ["ge-presentation-jpeg-lossless", "film-secondary-capture-j2k"])
def test_real_mammograms_match_pydicoms_windowing(data, name):
    dataset = dcmread(path := data / f"dicom/mg/{name}.dcm")
    expected = apply_windowing(dataset.pixel_array[::9, ::9], dataset) * 255 / 4095
    assert np.abs(read_image(path).pixels[::9, ::9] - expected).max() < 0.51


def test_a_real_series_runs_from_head_to_foot_in_hounsfield_units(data):
    paths = list((data / "ct-series/LIDC-IDRI-0006").iterdir())
    top = max(map(dcmread, paths), key=lambda one: one.ImagePositionPatient[2])
    volume = read_volume(paths)
    assert (volume.voxels.shape, volume.spacing) == ((34, 512, 512), (10, 0.625, 0.625))
    assert np.array_equal(volume.voxels[0], apply_modality_lut(top.pixel_array, top).clip(-1024))
