from dataclasses import astuple

import numpy as np
import pytest
from pydicom import uid

from likecase.cases import Box
from likecase.demo import objects
from likecase.errors import UnusableError
from likecase.settings import LabelWords
from tests.support import dicom
from tests.support.dicom import STUDY, annotation, code, coded, content, item, read

IMAGE = dicom.small_mammogram()
BOX = Box(10, 20, 30, 40)
RECTANGLE = ("POLYLINE", np.ravel(BOX.outline).tolist())


def boxes(instance):
    return [pytest.approx(astuple(drawing.box), abs=0.01) for drawing in instance.drawings]


def ohif(folder, shapes=(RECTANGLE,), words=None, **options):
    return read(folder, dicom.ohif_drawing(STUDY, IMAGE, shapes, **options), words)


def gsps(folder, *annotations, **attributes):
    return read(folder, dicom.presentation_state(STUDY, IMAGE, annotations, **attributes))


@pytest.mark.parametrize("label", ["mass", "normal", None])
def test_a_standard_drawing_gives_its_box_label_and_where_to_fetch_its_image(tmp_path, label):
    no_words = LabelWords(mass=(), normal=())
    (drawing,) = read(tmp_path, objects.drawing(IMAGE, [BOX], label), no_words).drawings
    assert (drawing.box, drawing.label, drawing.by_person) == (BOX, label, True)
    assert (drawing.study_uid, drawing.series_uid) == (STUDY.uid, IMAGE.SeriesInstanceUID)
    assert drawing.image_uid == IMAGE.SOPInstanceUID
    assert bool(drawing.text) == bool(label)


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ([RECTANGLE, RECTANGLE], (10, 20, 30, 40)),
        ([("CIRCLE", [30, 30, 33, 34])], (25, 25, 10, 10)),
        ([("ELLIPSE", [30, 10, 30, 50, 20, 30, 40, 30])], (20, 10, 20, 40)),
        ([("ELLIPSE", [18, 18, 42, 42, 35, 25, 25, 35])], (17, 17, 26, 26)),
        ([("POLYLINE", [10, 30, 50, 30])], (10, 10, 40, 40)),
        ([("POLYLINE", [30, 20, 30, 40]), ("POLYLINE", [10, 30, 50, 30])], (10, 20, 40, 20)),
        ([("POLYLINE", [10, 20, 40, 25, 20, 60])], (10, 20, 30, 40)),
        ([RECTANGLE, ("POLYLINE", [10, 30, 40, 30])], (10, 20, 30, 40)),
    ],
    ids=["repeated", "circle", "ellipse", "turned ellipse", "ruler", "bidirectional", "freehand", "measured box"],
)
def test_each_shape_is_one_bare_drawing(tmp_path, shapes, expected):
    instance = ohif(tmp_path, shapes)
    assert boxes(instance) == [expected]
    assert (instance.kind, instance.drawings[0].label, instance.drawings[0].text) == ("drawing", None, "")


def test_an_arrow_is_no_region(tmp_path):
    assert "no shape that encloses" in ohif(tmp_path, [("POLYLINE", [1, 1, 30, 30])], tool="ArrowAnnotate").reason


@pytest.mark.parametrize(
    ("label", "texts"),
    [
        ("mass", ["MASS", "mass_2", "Nodulo", "NÓDULO sólido", "probably benign mass", "mass, no calcification"]),
        ("mass", ["mass without calcifications", "suspicious mass 12 mm", "mass; rule out cancer"]),
        ("normal", ["Normal", "no mass", "Not a  mass", "false-positive", "normal, no masses", "negative for mass"]),
        (None, ["mass?", "? mass", "rule out mass", "r/o mass", "possible mass", "no masses", "non-mass", "mass-like"]),
        (None, ["massive", "abnormal", "not normal", "mass, normal", "cyst vs mass", "sem nódulo", "mass resolved"]),
        (None, ["no mass?", "mass: no", "calcifications"]),
    ],
)
def test_only_plainly_affirmed_words_are_labels(tmp_path, label, texts):
    drawings = {text: ohif(tmp_path, label=text).drawings[0] for text in texts}
    assert {text: (drawing.label, drawing.text) for text, drawing in drawings.items()} == {
        text: (label, text) for text in texts
    }


def test_label_words_are_configurable(tmp_path):
    words = LabelWords(mass=("Herd (solide)",), normal=("o.B.",))
    labels = [ohif(tmp_path, words=words, label=text).drawings[0].label for text in ("herd (solide)", "O.B.", "mass")]
    assert labels == ["mass", "normal", None]


def extended(*parts, root=()):
    document = dicom.ohif_drawing(STUDY, IMAGE, [RECTANGLE])
    document.ContentSequence[0].ContentSequence[0].ContentSequence.extend(parts)
    document.ContentSequence.extend(root)
    return document


@pytest.mark.parametrize(("comment", "label"), [("upper outer", "mass"), ("no mass", None), ("mass?", None)])
def test_a_retired_mass_code_counts_unless_a_comment_conflicts(tmp_path, comment, label):
    finding = coded(code("DCM:121071"), code("SRT:F-01791", "Herd"))
    document = extended(finding, content("TEXT", code("DCM:121106"), TextValue=comment))
    assert read(tmp_path, document).drawings[0].label == label


@pytest.mark.parametrize(("types", "by_person"), [(["121007"], False), (["121006", "121007"], True), ([], True)])
def test_a_device_alone_is_no_person(tmp_path, types, by_person):
    context = [coded(code("DCM:121005"), code(f"DCM:{kind}"), relationship="HAS OBS CONTEXT") for kind in types]
    assert read(tmp_path, extended(root=context)).drawings[0].by_person is by_person


def test_a_cad_mark_is_found_through_its_image_library_and_is_no_persons(tmp_path):
    image = content("IMAGE", None, ReferencedSOPSequence=[dicom.reference(IMAGE)])
    source = item(RelationshipType="SELECTED FROM", ReferencedContentItemIdentifier=[1, 1, 1])
    outline = content("SCOORD", code("DCM:111041"), source, GraphicType="POLYLINE", GraphicData=RECTANGLE[1])
    parts = content("CONTAINER", code("DCM:111028"), image), coded(code("DCM:111059"), code("SCT:129788004"), outline)
    cad = dicom.structured_report(STUDY, code("DCM:111036"), *parts, sop_class=uid.MammographyCADSRStorage)
    (mark,) = read(tmp_path, cad).drawings
    assert (mark.image_uid, mark.box, mark.by_person) == (IMAGE.SOPInstanceUID, BOX, False)


@pytest.mark.parametrize(
    "text", ["Likecase region 1", "Mass vote: 82.00 %", "Malignancy vote: 7.00 %", "Likecase region: 2.00"]
)
def test_our_own_words_in_a_viewers_drawing_are_no_label(tmp_path, text):
    (drawing,) = ohif(tmp_path, label=text).drawings
    assert (drawing.label, drawing.by_person) == (None, False)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (("POLYLINE", [1, 2, float("nan"), 4]), "not numbers"),
        (("POLYLINE", [1, 2, 3]), "not numbers"),
        (("POLYLINE", [5, 5, 5, 5]), "no size"),
        (("POLYLINE", [5, 5, 9, 5, 5, 5]), "no size"),
        (("CIRCLE", [5, 5, 5, 5]), "no size"),
        (("ELLIPSE", [1, 2, 3, 4]), "number of points"),
        (("CIRCLE", [5, 5, 1e30, 5]), "limit"),
    ],
)
def test_an_impossible_shape_is_refused(tmp_path, shape, cause):
    with pytest.raises(UnusableError, match=cause):
        ohif(tmp_path, [shape])


def test_a_presentation_state_labels_each_shape_by_its_own_text(tmp_path):
    beside = annotation("POINT", [52, 82], text="normal")
    far = annotation("POINT", [600, 600], text="mass")
    shapes = annotation(*RECTANGLE, text="Mass"), annotation("CIRCLE", [50, 80, 55, 80], text="Area: 12.5 mm2")
    drawings = gsps(tmp_path, *shapes, beside, far).drawings
    assert [(one.label, one.text, one.series_uid) for one in drawings] == [
        ("mass", "Mass", IMAGE.SeriesInstanceUID),
        ("normal", "normal", IMAGE.SeriesInstanceUID),
    ]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("flip", ["N", "Y"])
def test_display_units_follow_rotation_and_flip(tmp_path, rotation, flip):
    mask = np.zeros((IMAGE.Rows, IMAGE.Columns))
    mask[20:60, 10:40] = 1
    shown = np.rot90(mask, -rotation // 90)[:, :: -1 if flip == "Y" else 1]
    places = np.argwhere(shown)
    (top, left), (bottom, right) = places.min(0) / shown.shape, (places.max(0) + 1) / shown.shape
    shape = annotation("POLYLINE", [left, top, right, top, right, bottom, left, bottom], "DISPLAY")
    assert boxes(gsps(tmp_path, shape, ImageRotation=rotation, ImageHorizontalFlip=flip)) == [astuple(BOX)]


def test_a_cad_presentation_state_is_no_persons(tmp_path):
    assert not gsps(tmp_path, annotation(*RECTANGLE, text="Mass"), ContentLabel="MG_CAD").drawings[0].by_person


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize(("algorithm", "finding"), [("MANUAL", "mass"), ("SEMIAUTOMATIC", None), ("AUTOMATIC", "mass")])
def test_a_segmentation_gives_a_drawing_for_each_patch_but_not_for_specks(tmp_path, kind, algorithm, finding):
    mask = np.zeros((IMAGE.Rows, IMAGE.Columns))
    mask[20:60, 10:40] = mask[70:90, 40:60] = mask[2, 2] = 1
    instance = read(tmp_path, dicom.segmentation(IMAGE, mask, finding, algorithm, kind))
    assert boxes(instance) == [astuple(BOX), (40, 70, 20, 20)]
    assert {(one.image_uid, one.label, bool(one.text), one.by_person) for one in instance.drawings} == {
        (IMAGE.SOPInstanceUID, finding, bool(finding), algorithm != "AUTOMATIC")
    }


def test_a_compressed_one_bit_segmentation_is_read(tmp_path):
    mask = np.pad(np.ones((40, 30)), ((20, 36), (10, 24)))
    compressed = dicom.segmentation(IMAGE, mask, transfer_syntax_uid=uid.JPEG2000Lossless)
    assert boxes(read(tmp_path, compressed)) == [astuple(BOX)]


@pytest.mark.parametrize(
    ("shapes", "shape", "size_mm"),
    [
        ([RECTANGLE], "box", 8),
        ([("CIRCLE", [30, 30, 33, 34])], "ellipse", 2),
        ([("ELLIPSE", [10, 20, 40, 40, 27, 27, 23, 33])], "ellipse", 5),
        ([("POLYLINE", [10, 30, 50, 30])], "ruler", 4),
        ([("POLYLINE", [10, 20, 40, 40])], "ruler", 5),
        ([("POLYLINE", [30, 25, 30, 35]), ("POLYLINE", [10, 30, 50, 30])], "axes", 4),
        ([("POLYLINE", [10, 20, 27, 27, 40, 40, 22, 34, 18, 30, 10, 20])], "outline", 5),
    ],
)
def test_a_drawings_shape_and_size_are_known_from_headers_alone(tmp_path, shapes, shape, size_mm):
    (drawing,) = ohif(tmp_path, shapes).drawings
    assert (drawing.shape, drawing.size_mm(read(tmp_path, IMAGE).spacing)) == (shape, pytest.approx(size_mm))
    assert drawing.size_mm(None) is None
