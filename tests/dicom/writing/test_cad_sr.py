import pytest
from pydicom import dcmread, uid

from likecase.cases import Answer, Tally, Vote
from likecase.dicom.attributes import children, concept, descendants
from likecase.dicom.reading.sr_drawings import read_sr_drawings
from likecase.settings import LabelWords
from tests.support.answers import BOX, answered, assert_valid, region
from tests.support.dicom import small_mammogram


def cad_of(folder, images, results=(), failed=()):
    examined = {image.SOPInstanceUID: not any(image is one for one in failed) for image in images}
    answer = Answer(kind="regions", results=tuple(results), notes=("A note.",), examined=examined)
    (document,) = answered(folder, *images, answer=answer, choices=[["cad"]])
    assert document.SOPClassUID == uid.MammographyCADSRStorage
    return document


def named(document, code):
    return [item for item in descendants(document) if concept(item).key == f"DCM:{code}"]


def values(document, code):
    return [concept(item, "ConceptCodeSequence").meaning for item in named(document, code)]


def listed(document, code):
    """The places in the image library that a list of successes or failures refers to."""
    items = (item for one in named(document, code) for item in descendants(one))
    return [item.ReferencedContentItemIdentifier[2] for item in items if "ReferencedContentItemIdentifier" in item]


def test_each_view_of_a_lesion_is_a_finding_on_its_image_with_the_vote_as_certainty(tmp_path, program):
    images = [small_mammogram(ImageLaterality="R"), small_mammogram(), small_mammogram(ViewPosition="MLO")]
    against = Vote((Tally("mass", 0.1, 1, 0.2),), 20)
    results = region(images[1], lesion=1), region(images[2], lesion=1), region(images[0], lesion=2, vote=against)
    document = cad_of(tmp_path, images, results)
    assert_valid(program, [document])
    assert [concept(item).key[4:] for item in children(document)] == ["121049", "111028", "111017", "111064", "111065"]
    assert values(document, 111017) == ["All algorithms succeeded; with findings"]
    assert (values(document, 111027), values(document, 111031)[2]) == (
        ["Right breast", "Left breast", "Left breast"],
        "medio-lateral oblique",
    )
    assert [intent[13:21] for intent in values(document, 111056)] == ["Required"] * 3 + ["Optional"] * 2
    assert [one.MeasuredValueSequence[0].NumericValue for one in named(document, 111012)] == [82, 82, 10]
    assert [one.GraphicData for one in named(document, 111010)] == [list(BOX.centre)] * 3
    drawn = [(one.image_uid, one.box, one.by_person) for one in read_sr_drawings(document, LabelWords())]
    assert drawn == [(one.image_uid, BOX, False) for one in results]
    overall, first, *rest = named(document, 111033)[0].TextValue.splitlines()
    assert overall.startswith("Decision support only")
    assert "A note." in rest
    assert first.startswith("Likecase region 1, Left CC, as drawn: Mass vote 82%")


@pytest.mark.parametrize(
    ("failures", "abstains", "summaries"),
    [
        (0, False, ["All algorithms succeeded; without findings", "Succeeded", "Not Attempted"]),
        (1, False, ["Not all algorithms succeeded; without findings", "Partially Succeeded", "Not Attempted"]),
        (2, False, ["No algorithms succeeded; without findings", "Failed", "Not Attempted"]),
        (0, True, ["Not all algorithms succeeded; with findings", "Succeeded", "Failed"]),
    ],
)
def test_the_summaries_tell_no_finding_from_a_failure_and_an_abstention(
    tmp_path, program, failures, abstains, summaries
):
    images = [small_mammogram(), small_mammogram(ImageLaterality=None, ViewPosition=None, ViewCodeSequence=None)]
    results = [region(images[1], vote=Vote(abstention="the library is empty"))] * abstains
    document = cad_of(tmp_path, images, results, images[:failures])
    assert_valid(program, [document])
    assert [values(document, code)[0] for code in (111017, 111064, 111065)] == summaries
    assert (listed(document, 111025), listed(document, 111063)) == ([1, 2][:failures], [1, 2][failures:])
    assert listed(document, 111024) == [2] * abstains
    assert not named(document, 111012)


def test_a_real_mammogram_gets_a_valid_cad_sr(tmp_path, program, data):
    image = dcmread(data / "dicom/mg/ge-presentation-jpeg-lossless.dcm")
    assert_valid(program, [cad_of(tmp_path, [image], [region(image)])])
