import io
import subprocess

import numpy as np
import PIL.Image
import pytest
from pydicom import dcmread, uid

from likecase.cases import Answer, Box, Image, Patient, Tally, Vote
from likecase.demo import objects, phantoms
from tests.support.answers import BOX, answered, assert_valid, region
from tests.support.dicom import STUDY, annotation, changed, item, read, save, small_mammogram

STATES = {"choices": [["presentation-state"]]}


def states_of(folder, *images, kind="regions", **changes):
    results = tuple(region(image, **changes) for image in images)
    return answered(folder, *images, answer=Answer(kind=kind, results=results, notes=("A note.",)), **STATES)


def assert_accepted(program, states):
    assert_valid(program, states)
    for state in states:
        checked = subprocess.run([program("dcmpschk"), state.filename], capture_output=True, text=True)
        assert "Test passed" in checked.stdout + checked.stderr, checked


def rendered(program, *command):
    done = subprocess.run([program(command[0]), *command[1:]], capture_output=True, check=True)
    assert b"E:" not in done.stderr
    return np.array(PIL.Image.open(io.BytesIO(command[-1].read_bytes())), int)


def lut(entries, bits):
    made = item()
    made.add_new("LUTDescriptor", "US", [len(entries), 0, bits])
    made.add_new("LUTData", "OW", entries.astype("<u2").tobytes())
    return [made]


CURVE = 4095 * np.linspace(0, 1, 4096) ** 0.5
LOOKS = {
    "window": {"WindowCenter": [1500, 900], "WindowWidth": [2000, 100]},
    "inverted": {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
    "inverted without a shape": {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": None},
    "rescaled": {"RescaleSlope": 0.5, "RescaleIntercept": -1024, "WindowCenter": -200, "WindowWidth": 900},
    "VOI LUT": {"WindowCenter": None, "WindowWidth": None, "VOILUTSequence": lut(CURVE, 12)},
    "modality LUT": {
        "RescaleSlope": None,
        "RescaleIntercept": None,
        "ModalityLUTSequence": lut(16 * CURVE, 16),
        "WindowCenter": 35000,
        "WindowWidth": 60000,
    },
}


@pytest.mark.parametrize("look", LOOKS)
def test_dcmtk_shows_an_image_through_its_state_as_it_does_without(tmp_path, program, look):
    image = small_mammogram(**LOOKS[look])
    image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    (state,) = states_of(tmp_path, image)
    assert_accepted(program, [state])
    path, voi = save(tmp_path, image), "+Wl" if look == "VOI LUT" else "+Wi"
    plain = rendered(program, "dcm2pnm", voi, "1", path, tmp_path / "plain.pgm")
    through = rendered(program, "dcmp2pgm", "-p", state.filename, path, tmp_path / "through.pgm")
    assert np.ptp(plain) > 200
    assert abs(plain - through).max() <= 1


def test_images_of_any_size_share_a_state_unless_their_polarity_differs(tmp_path, program):
    wide = objects.mammogram(STUDY, Image(np.zeros((200, 300), np.uint8), (0.1, 0.1)))
    images = small_mammogram(VOILUTFunction="SIGMOID"), small_mammogram(**LOOKS["inverted"]), wide
    both, inverted = states = states_of(tmp_path, *images)
    assert_accepted(program, states)
    assert [one.PresentationLUTShape for one in states] == ["IDENTITY", "INVERSE"]
    assert both.SeriesInstanceUID == inverted.SeriesInstanceUID
    areas = both.DisplayedAreaSelectionSequence
    assert [(one.DisplayedAreaBottomRightHandCorner, one.PresentationPixelAspectRatio) for one in areas] == [
        ([64, 96], [2, 1]),
        ([300, 200], [1, 1]),
    ]
    assert [one.get("VOILUTFunction") for one in both.SoftcopyVOILUTSequence] == ["SIGMOID", None]
    first, third, footer = (one.TextObjectSequence[0].UnformattedTextValue for one in both.GraphicAnnotationSequence)
    assert first.splitlines() == ["Likecase region 1", "Mass vote 82%", "Malignancy vote 7%", "Library base rate 48%"]
    assert third.startswith("Likecase region 3")
    assert footer.startswith("Decision support only")
    assert footer.endswith("A note.")


@pytest.mark.parametrize("box", [BOX, Box(50, 80, 30, 30), Box(-5, -5, 20, 20)])
def test_the_mark_is_on_the_box_and_its_text_within_the_image_beside_it(tmp_path, box):
    (state,) = states_of(tmp_path, small_mammogram(), box=box, vote=Vote(abstention="the library is empty"))
    marked = state.GraphicAnnotationSequence[0]
    assert marked.GraphicObjectSequence[0].GraphicData == list(np.clip(box.outline, 0, (64, 96)).ravel())
    (words,) = marked.TextObjectSequence
    start, end = np.array(words.BoundingBoxTopLeftHandCorner), np.array(words.BoundingBoxBottomRightHandCorner)
    assert min(*start, *((64, 96) - end)) >= 0
    assert not Box(*start, *(end - start)).overlap(box)
    assert "No vote" in words.UnformattedTextValue


def test_a_nodule_keeps_its_hounsfield_units_and_window(tmp_path, program):
    image = objects.ct_series(STUDY, phantoms.chest(3, "nodule")[0])[0]
    vote = Vote((Tally("suspicious", 0.7, 7, 0.4), Tally("unsuspicious", 0.3, 2, 0.6)), 10)
    (state,) = states_of(tmp_path, image, kind="nodules", vote=vote)
    assert_accepted(program, [state])
    assert (state.RescaleIntercept, state.RescaleType, state.SoftcopyVOILUTSequence[0].WindowCenter) == (
        -1024,
        "HU",
        -600,
    )
    assert "Suspicion vote 70%" in state.GraphicAnnotationSequence[0].TextObjectSequence[0].UnformattedTextValue


def test_a_real_mammogram_gets_a_valid_state(tmp_path, program, data):
    assert_accepted(program, states_of(tmp_path, dcmread(data / "dicom/mg/ge-presentation-jpeg-lossless.dcm")))


def test_a_mark_on_a_prior_lies_in_the_priors_study(tmp_path):
    current, prior = small_mammogram(), small_mammogram(objects.Study(Patient("P1", "H")))
    states = states_of(tmp_path, current, prior)
    assert [one.StudyInstanceUID for one in states] == [current.StudyInstanceUID, prior.StudyInstanceUID]
    assert len({one.SeriesInstanceUID for one in states}) == 2


def test_a_state_saved_again_with_her_own_drawing_teaches_that_alone(tmp_path):
    (state,) = states_of(tmp_path, small_mammogram())
    changed(state, Manufacturer="Viewer", SOPInstanceUID="1.2.3").file_meta.MediaStorageSOPInstanceUID = "1.2.3"
    state.GraphicAnnotationSequence.append(annotation("CIRCLE", [6, 85, 6, 90], text="mass"))
    assert [(one.label, one.by_person) for one in read(tmp_path, state).drawings] == [(None, False), ("mass", True)]
