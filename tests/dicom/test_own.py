import pytest

from likecase.cases import Answer
from likecase.demo import objects
from tests.support.answers import answered, region
from tests.support.dicom import changed, code, read, small_mammogram


def rewritten(dataset):
    """The object as a PACS leaves it that gives new UIDs and replaces all that names the equipment."""
    dataset.file_meta.MediaStorageSOPInstanceUID = new = objects.new_uid()
    stripped = dict.fromkeys(["ManufacturerModelName", "ContributingEquipmentSequence", "SeriesDescription"])
    return changed(dataset, SOPInstanceUID=new, SeriesInstanceUID=objects.new_uid(), Manufacturer="PACS", **stripped)


@pytest.fixture
def written(tmp_path):
    image = small_mammogram(StudyDescription="Mammography")
    answer = Answer(kind="regions", results=(region(image),), examined={image.SOPInstanceUID: True})
    return answered(tmp_path, image, answer=answer, choices=[["list", "presentation-state", "cad", "montage"]])


def test_our_objects_are_known_by_their_content_when_both_marks_are_gone(tmp_path, written):
    assert [read(tmp_path, rewritten(one)).kind for one in written] == ["own"] * 4


def test_a_list_with_the_first_releases_title_is_still_ours(tmp_path, written):
    listed = changed(rewritten(written[0]), ConceptNameCodeSequence=code("LN:18748-4", "Diagnostic imaging report"))
    del listed.ContentSequence[0]
    assert read(tmp_path, listed).kind == "own"


def test_a_presentation_state_is_ours_without_its_text_but_not_once_a_person_has_saved_it(tmp_path, written):
    state = changed(rewritten(written[1]), ContentCreatorName="Anonymous")
    assert read(tmp_path, state).kind == "own"
    assert [one.by_person for one in read(tmp_path, changed(state, ContentLabel="MINE")).drawings] == [False]
    for annotation in changed(state, ContentCreatorName=None).GraphicAnnotationSequence:
        del annotation.TextObjectSequence
    assert read(tmp_path, state).kind == "own"
