from dataclasses import astuple, replace

import highdicom as hd
import numpy as np
import pytest

from likecase.cases import Code, Evaluation, Image, Patient, Volume
from likecase.demo import objects
from likecase.dicom.reading.placing import with_drawings_placed
from tests.support import dicom
from tests.support.dicom import STUDY, changed, code, coded, content, item, read

SLICES = objects.ct_series(STUDY, Volume(np.zeros((7, 64, 80), np.int16), (2.5, 0.5, 0.5)))
for one in SLICES:
    one.ImagePositionPatient = [-20, -10, one.ImagePositionPatient[2]]
UIDS = [one.SOPInstanceUID for one in SLICES]


def placed(folder, dataset, *others):
    return with_drawings_placed(read(folder, dataset), [read(folder, other) for other in others]).drawings


def where(drawings):
    return [(one.image_uid, pytest.approx(astuple(one.box), abs=0.02)) for one in drawings]


def mask(shape, *boxes):
    pixels = np.zeros(shape, np.uint8)
    for x, y, width, height in boxes:
        pixels[y : y + height, x : x + width] = 1
    return pixels


@pytest.mark.parametrize(
    ("shape", "position", "spacing", "expected"),
    [
        ((320, 200), (16, 32, 0), (0.1, 0.2), [(210, 360, 40, 30)]),
        ((400, 300), (0, 0, 0), (0.2, 0.4), [(100, 400, 80, 60)]),
        ((400, 300), None, (0.2, 0.4), [(100, 400, 80, 60)]),
        ((800, 600), (-70, 12, 5), (0.1, 0.2), [(50, 200, 40, 30)]),
        ((320, 200), None, (0.1, 0.2), []),
        ((320, 200), (900, 0, 0), (0.1, 0.2), []),
    ],
    ids=["cropped", "reduced", "reduced without position", "whole", "cropped without position", "beyond the image"],
)
def test_a_segmentation_on_its_own_grid_is_moved_onto_its_mammogram(tmp_path, shape, position, spacing, expected):
    image = objects.mammogram(STUDY, Image(np.zeros((800, 600), np.uint8), (0.1, 0.2)))
    segmentation = dicom.moved_segmentation(image, mask(shape, (50, 200, 40, 30)), position, spacing)
    assert where(placed(tmp_path, segmentation, image)) == [(image.SOPInstanceUID, box) for box in expected]


def test_a_cropped_segmentation_is_moved_onto_its_slice(tmp_path):
    cropped = dicom.moved_segmentation(SLICES[2], mask((24, 24), (4, 6, 8, 10)), (-10, -5, -5), (0.5, 0.5))
    assert where(placed(tmp_path, cropped, *SLICES)) == [(UIDS[2], (24, 16, 8, 10))]


def two_nodules():
    first = {1: (12, 12, 4, 4), 2: (10, 10, 9, 8), 3: (11, 11, 6, 6)}
    masks = [mask((64, 80), *([first[at]] if at in first else []), *([(50, 40, 7, 7)] * (at == 5))) for at in range(7)]
    nodule = hd.sr.CodedConcept("27925004", "SCT", "Nodule")
    segment = hd.seg.SegmentDescription(1, "Segment 1", nodule, nodule, "MANUAL")
    uids = objects.new_uid(), 1, objects.new_uid(), 1
    return hd.seg.Segmentation(SLICES, np.array(masks), "BINARY", [segment], *uids, "Viewer", "Brush", "1", "1")


def test_each_piece_of_a_segment_is_one_drawing_at_its_largest_slice(tmp_path):
    drawings = sorted(placed(tmp_path, two_nodules(), *SLICES), key=lambda one: one.box.x)
    assert where(drawings) == [(UIDS[2], (10, 10, 9, 8)), (UIDS[5], (50, 40, 7, 7))]
    assert [set(one.other_images) for one in drawings] == [{UIDS[1], UIDS[3]}, set()]
    assert drawings[0].evaluations[0].value.meaning == "Nodule"


def test_a_segmentation_that_names_no_slice_finds_it_by_position(tmp_path):
    segmentation = two_nodules()
    for frame in segmentation.PerFrameFunctionalGroupsSequence:
        del frame.DerivationImageSequence
    assert {one.image_uid for one in placed(tmp_path, segmentation, *SLICES)} == {UIDS[2], UIDS[5]}


def measurement_report(*parts):
    group = content("CONTAINER", code("DCM:125007"), *parts)
    return dicom.structured_report(STUDY, code("DCM:126000"), content("CONTAINER", code("DCM:126010"), group))


def test_an_evaluation_takes_its_shape_from_the_segment_that_it_names(tmp_path):
    segmentation = two_nodules()
    reference = changed(dicom.reference(segmentation), ReferencedSegmentNumber=1)
    report = measurement_report(
        content("IMAGE", code("DCM:121191"), ReferencedSOPSequence=[reference]),
        coded(code("RadLex:RID36042", "Malignancy"), code("99X:5", "High")),
    )
    (waiting,) = placed(tmp_path, report, *SLICES)
    assert waiting.image_uid == segmentation.SOPInstanceUID
    drawings = placed(tmp_path, report, segmentation, *SLICES)
    assert where(drawings) == [(one.image_uid, astuple(one.box)) for one in placed(tmp_path, segmentation, *SLICES)]
    assert drawings[0].evaluations == (Evaluation(Code("RID36042", "RadLex", "Malignancy"), Code("5", "99X", "High")),)


def test_outlines_of_one_finding_on_several_slices_are_one_drawing(tmp_path):
    def circle(at, radius):
        source = content("IMAGE", None, ReferencedSOPSequence=[dicom.reference(SLICES[at])])
        return content(
            "SCOORD", code("DCM:111030"), source, GraphicType="CIRCLE", GraphicData=[30, 30, 30 + radius, 30]
        )

    (drawing,) = placed(tmp_path, measurement_report(circle(1, 3), circle(2, 8), circle(3, 5)), *SLICES)
    assert (where([drawing]), drawing.other_images) == ([(UIDS[2], (22, 22, 16, 16))], (UIDS[1], UIDS[3]))


def in_patient(*shapes):
    frame = SLICES[0].FrameOfReferenceUID
    drawn = (
        content(
            "SCOORD3D",
            None,
            GraphicType=kind,
            GraphicData=np.ravel(points).tolist(),
            ReferencedFrameOfReferenceUID=frame,
        )
        for kind, points in shapes
    )
    return measurement_report(*(content("NUM", code("SCT:410668003"), shape) for shape in drawn))


LONG, SHORT = [(-5, 0, -5), (5, 0, -5)], [(0, -3, -5), (0, 3, -5)]


@pytest.mark.parametrize(
    ("shapes", "shape", "box"),
    [
        ([("POLYLINE", LONG)], "ruler", (30.5, 10.5, 20, 20)),
        ([("POLYLINE", LONG), ("POLYLINE", SHORT)], "axes", (30.5, 14.5, 20, 12)),
        ([("ELLIPSE", LONG + SHORT)], "ellipse", (30.5, 14.5, 20, 12)),
        ([("ELLIPSOID", [*LONG, *SHORT, (0, 0, -7), (0, 0, -4)])], "ellipse", (30.5, 14.5, 20, 12)),
        (
            [("POLYGON", [(-5, -3, -5), (5, -3, -5), (5, 3, -5), (-5, 3, -5), (-5, -3, -5)])],
            "box",
            (30.5, 14.5, 20, 12),
        ),
        ([("POLYLINE", [(0, 0, 0.5), (0, 0, -9.5)])], "ruler", (30.5, 10.5, 20, 20)),
    ],
    ids=["ruler", "bidirectional", "ellipse", "ellipsoid", "rectangle", "ruler on a coronal view"],
)
def test_a_shape_in_patient_coordinates_lands_on_the_nearest_slice(tmp_path, shapes, shape, box):
    (drawing,) = placed(tmp_path, in_patient(*shapes), *SLICES)
    assert (where([drawing]), drawing.shape) == ([(UIDS[2], box)], shape)
    assert drawing.size_mm((0.5, 0.5)) == pytest.approx(10)


def test_a_shape_waits_for_its_slice_and_never_lands_on_another_scan_or_patient(tmp_path):
    drawn = read(tmp_path, in_patient(("POLYLINE", LONG)))
    slices = [read(tmp_path, one) for one in SLICES]
    other_scan = objects.ct_series(STUDY, Volume(np.zeros((7, 64, 80), np.int16), (2.5, 0.5, 0.5)))
    for held in (
        slices[:2],
        [read(tmp_path, one) for one in other_scan],
        [replace(one, patient=Patient("P2")) for one in slices],
    ):
        assert with_drawings_placed(drawn, held) == drawn


def test_a_drawing_on_an_enhanced_image_keeps_its_frame(tmp_path):
    state = dicom.presentation_state(STUDY, SLICES[0], [dicom.annotation("CIRCLE", [30, 30, 35, 30])])
    state.GraphicAnnotationSequence[0].ReferencedImageSequence = [
        item(ReferencedSOPInstanceUID=UIDS[0], ReferencedFrameNumber=4)
    ]
    assert read(tmp_path, state).drawings[0].frame == 3
