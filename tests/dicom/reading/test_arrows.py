import numpy as np
import pytest

from likecase.cases import Box
from tests.support import dicom
from tests.support.dicom import STUDY, annotation, changed, item, read

IMAGE = dicom.small_mammogram()
BOX = Box(10, 20, 30, 40)
TIP, TAIL, BARBS = 0, 60, (12 + 5j, 12 - 5j)
ARROWS = {
    "shaft and open head": [[TAIL, TIP], [BARBS[0], TIP, BARBS[1]]],
    "three lines": [[TIP, TAIL], [TIP, BARBS[0]], [BARBS[1], TIP]],
    "closed head": [[TAIL, TIP], [TIP, *BARBS, TIP]],
    "shaft up to the head": [[TAIL, 12], [BARBS[0], TIP, BARBS[1], BARBS[0]]],
    "one stroke": [[TAIL, TIP, BARBS[0], TIP, BARBS[1]]],
    "outline": [[TIP, BARBS[0], 12 + 2j, TAIL + 2j, TAIL - 2j, 12 - 2j, BARBS[1], TIP]],
}


def lines(paths, degrees=0, tip=200 + 200j):
    turned = (np.array(path) * np.exp(1j * np.radians(degrees)) + tip for path in paths)
    return [annotation("POLYLINE", np.column_stack([path.real, path.imag]).ravel().tolist()) for path in turned]


def together(annotations, text=""):
    graphics = [one.GraphicObjectSequence[0] for one in annotations]
    return changed(annotation("POINT", graphics[0].GraphicData[:2], text=text), GraphicObjectSequence=graphics)


def drawings(folder, *annotations):
    found = read(folder, dicom.presentation_state(STUDY, IMAGE, annotations)).drawings
    return [(one.shape, tuple(round(side) for side in vars(one.box).values()), one.label) for one in found]


def box():
    return annotation("POLYLINE", np.ravel(BOX.outline).tolist())


@pytest.mark.parametrize("form", ARROWS)
@pytest.mark.parametrize("degrees", [0, 90, 217])
def test_an_arrow_is_no_region_and_names_none_beside_it(tmp_path, form, degrees):
    arrow = together(lines(ARROWS[form], degrees, tip=45 + 70j), "mass")
    assert drawings(tmp_path, box(), arrow) == [("box", (10, 20, 30, 40), None)]
    assert drawings(tmp_path, *lines(ARROWS[form], degrees)) == []


def test_an_arrows_text_names_the_region_that_it_points_into(tmp_path):
    arrow = together(lines(ARROWS["three lines"], tip=30 + 40j), "mass")
    assert drawings(tmp_path, box(), arrow) == [("box", (10, 20, 30, 40), "mass")]


def test_a_line_with_two_heads_or_with_ticks_is_a_ruler(tmp_path):
    heads = [*ARROWS["shaft and open head"], [TAIL - BARBS[0], TAIL, TAIL - BARBS[1]]]
    ticks = [[TIP, TAIL], [-3j, 3j], [TAIL - 3j, TAIL + 3j]]
    for ruler in (heads, ticks):
        assert drawings(tmp_path, together(lines(ruler))) == [("ruler", (200, 170, 60, 60), None)]


def test_a_diamond_with_a_ruler_along_it_is_no_arrow(tmp_path):
    diamond = [[0, 30 + 10j, 60, 30 - 10j, 0], [0, 60]]
    assert drawings(tmp_path, together(lines(diamond))) == [("outline", (200, 190, 60, 20), None)]


def compound(kind, data, **attributes):
    """A compound graphic named "mass", whose simple rendering would be another region."""
    drawn = annotation("POLYLINE", [0, 0, 9, 0, 9, 30, 0, 0], text="mass")
    drawn.GraphicObjectSequence[0].CompoundGraphicInstanceID = 7
    graphic = item(
        CompoundGraphicInstanceID=7, CompoundGraphicType=kind, CompoundGraphicUnits="PIXEL", GraphicData=data
    )
    return changed(drawn, CompoundGraphicSequence=[changed(graphic, **attributes)])


@pytest.mark.parametrize(
    ("kind", "attributes", "expected"),
    [
        *((kind, {}, []) for kind in ("ARROW", "CROSSHAIR", "AXIS", "CUTLINE", "INFINITELINE", "RANGELINE")),
        ("RECTANGLE", {}, [("box", (10, 20, 30, 40), "mass")]),
        ("ELLIPSE", {}, [("ellipse", (10, 20, 30, 40), "mass")]),
        ("RULER", {}, [("ruler", (0, 15, 50, 50), "mass")]),
        ("RECTANGLE", {"RotationAngle": 90, "RotationPoint": [10, 60]}, [("box", (-30, 30, 40, 30), "mass")]),
    ],
)
def test_a_compound_graphic_is_read_by_its_type(tmp_path, kind, attributes, expected):
    assert drawings(tmp_path, compound(kind, [10, 20, 40, 60], **attributes)) == expected


def test_two_rulers_that_cross_are_one_drawing(tmp_path):
    long, short = annotation("POLYLINE", [10, 30, 50, 30]), annotation("POLYLINE", [30, 20, 30, 40], text="mass")
    assert drawings(tmp_path, long, short) == [("axes", (10, 20, 40, 20), "mass")]
    assert len(drawings(tmp_path, annotation("POLYLINE", [10, 30, 50, 30], text="normal"), short)) == 2
