import subprocess
import sys

import pytest
from pydicom import uid
from pydicom.sr.coding import Code

from likecase.cases import Patient, Volume
from likecase.demo import objects
from likecase.dicom.pixels import read_image
from likecase.dicom.reading.instances import read_instance
from likecase.settings import LabelWords
from tests.support.dicom import STUDY, changed, code, item, ramp, read, reference, save, small_mammogram


def image(sop_class=uid.SecondaryCaptureImageStorage, modality="OT", **attributes):
    dataset = objects.header(STUDY, sop_class, modality)
    dataset.set_pixel_data(ramp().pixels, "MONOCHROME2", 8, generate_instance_uid=False)
    return changed(dataset, **attributes)


def test_a_mammogram_says_whose_and_which_view_it_is(tmp_path):
    raw = small_mammogram(PresentationIntentType="FOR PROCESSING")
    shown = small_mammogram(SourceImageSequence=[reference(raw)], BurnedInAnnotation="YES", ImageLaterality="R")
    instance = read(tmp_path, changed(shown, ViewPosition="SMITH", ViewCodeSequence=code("SRT:R-10226")))
    assert (instance.kind, instance.patient, instance.accession) == ("mammogram", STUDY.patient, "A1")
    assert (instance.laterality, instance.view, instance.burned_in_text) == ("R", "MLO", True)
    assert instance.references == (raw.SOPInstanceUID,)
    assert (instance.for_processing, read(tmp_path, raw).for_processing) == (False, True)


@pytest.mark.parametrize(
    ("attributes", "kind", "reason"),
    [
        ({"modality": "MG"}, "mammogram", ""),
        ({"BodyPartExamined": "BREAST"}, "mammogram", ""),
        ({"SeriesDescription": "Mamografia"}, "mammogram", ""),
        ({"modality": "CT"}, "ct", ""),
        ({"BodyPartExamined": "CHEST"}, "ct", ""),
        ({}, "unused", "does not say"),
        ({"modality": "US", "BodyPartExamined": "BREAST"}, "unused", "does not say"),
        ({"modality": "CT", "SeriesDescription": "Dose Report"}, "unused", "does not say"),
        ({"modality": "CT", "ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, "unused", "screen capture"),
        ({"sop_class": uid.MRImageStorage, "modality": "MR"}, "unused", "not a mammogram"),
        ({"sop_class": uid.BreastTomosynthesisImageStorage}, "tomosynthesis", ""),
        ({"modality": "MG", "NumberOfFrames": 2, "Rows": 48}, "tomosynthesis", ""),
        ({"modality": "MG", "ImageType": ["ORIGINAL", "PRIMARY", "TOMO_PROJ"]}, "unused", "projections"),
        ({"modality": "MG", "PixelData": None}, "unused", "without pixels"),
        ({"sop_class": uid.CTImageStorage, "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "unused", "scout"),
    ],
)
def test_images_are_told_apart_by_their_headers(tmp_path, attributes, kind, reason):
    instance = read(tmp_path, image(**attributes))
    assert instance.kind == kind
    assert reason in instance.reason


def test_a_capture_that_says_nothing_can_still_be_read(tmp_path):
    assert (read_image(save(tmp_path, image())).pixels == ramp().pixels).all()


def test_the_peers_issuer_serves_only_where_the_object_has_none(tmp_path):
    assert read(tmp_path, small_mammogram(), issuer="X").patient == Patient("P1", "H")
    assert read(tmp_path, small_mammogram(IssuerOfPatientID=None), issuer="X").patient == Patient("P1", "X")


def test_patients_without_an_id_are_one_patient_for_each_study(tmp_path):
    one, other = objects.Study(Patient("")), objects.Study(Patient(" "))
    first, again, second = (read(tmp_path, small_mammogram(study)).patient for study in (one, one, other))
    assert first == again
    assert not first.may_be(second)


@pytest.mark.parametrize("title", ["113000", "113001", "113037", "113038"])
def test_selections_and_rejection_notes_name_their_objects(tmp_path, title):
    images = objects.ct_series(STUDY, Volume(ramp().pixels.reshape(2, 48, 64)))
    instance = read(tmp_path, objects.selection(STUDY, images, Code(title, "DCM", "Title")))
    assert instance.kind == ("selection" if title == "113000" else "rejection")
    assert instance.references == tuple(one.SOPInstanceUID for one in images)


def test_a_note_that_retention_has_expired_withdraws_nothing(tmp_path):
    note = objects.selection(STUDY, [small_mammogram()], Code("113039", "DCM", "Data Retention Policy Expired"))
    assert (read(tmp_path, note).kind, read(tmp_path, note).references) == ("rejection", ())


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"ImageType": "DERIVED\\PRIMARY\\TOMOSYNTHESIS\\NONE"}, ""),
        ({"ImageType": "ORIGINAL\\PRIMARY\\TOMO_SCOUT"}, ""),
        ({"ImageType": "DERIVED\\PRIMARY\\TOMO_PROJ\\GENERATED_2D"}, ""),
        ({"ImageType": "ORIGINAL\\PRIMARY\\POST_CONTRAST\\\\LOW_ENERGY"}, ""),
        ({"ImageType": "DERIVED\\PRIMARY\\POST_CONTRAST\\SUBTRACTION"}, "low-energy"),
        ({"ImageType": "ORIGINAL\\PRIMARY\\POST_CONTRAST\\\\HIGH_ENERGY"}, "low-energy"),
        ({"ImageType": "DERIVED\\PRIMARY\\RECOMBINED"}, "low-energy"),
        ({"ViewCodeSequence": code("SRT:G-8310")}, "specimen"),
    ],
)
def test_only_a_plain_two_dimensional_view_of_a_breast_is_a_mammogram(tmp_path, attributes, reason):
    instance = read(tmp_path, small_mammogram(**attributes))
    assert (instance.kind, instance.unused_as) == (("unused", "unsupported") if reason else ("mammogram", ""))
    assert reason in instance.reason


def test_a_synthesised_view_in_the_tomosynthesis_class_is_read_from_its_functional_groups(tmp_path):
    groups = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.2, 0.1])],
        FrameAnatomySequence=[item(FrameLaterality="R")],
        FrameVOILUTSequence=[item(WindowCenter=64, WindowWidth=129)],
    )
    view = image(uid.BreastTomosynthesisImageStorage, "MG", SharedFunctionalGroupsSequence=[groups], NumberOfFrames=1)
    instance = read(tmp_path, changed(view, ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]))
    assert (instance.kind, instance.laterality, instance.spacing) == ("mammogram", "R", (0.1, 0.2))
    assert read_image(save(tmp_path, view)).pixels.ravel()[128] == 255


ORIGINAL, DERIVED = ["ORIGINAL", "PRIMARY"], ["DERIVED", "SECONDARY"]
DIGITAL = uid.DigitalMammographyXRayImageStorageForPresentation


@pytest.mark.parametrize(
    ("attributes", "may_bear_text"),
    [
        ({"sop_class": uid.CTImageStorage, "ImageType": ORIGINAL}, False),
        ({"sop_class": uid.ComputedRadiographyImageStorage, "ImageType": ORIGINAL}, False),
        ({"sop_class": DIGITAL, "ImageType": DERIVED, "BurnedInAnnotation": "NO"}, False),
        ({"BurnedInAnnotation": "NO"}, False),
        ({"sop_class": DIGITAL, "ImageType": ORIGINAL, "BurnedInAnnotation": "YES"}, True),
        ({"sop_class": DIGITAL, "ImageType": ORIGINAL, "BurnedInAnnotation": "Y"}, True),
        ({"sop_class": DIGITAL, "ImageType": ORIGINAL, "DetectorType": "FILM"}, True),
        ({"sop_class": DIGITAL, "ImageType": ORIGINAL, "ConversionType": "DF"}, True),
        ({"sop_class": uid.CTImageStorage, "ImageType": DERIVED}, True),
        ({"sop_class": uid.CTImageStorage}, True),
        ({"ImageType": ORIGINAL, "BurnedInAnnotation": ""}, True),
    ],
)
def test_only_originals_and_images_that_deny_bearing_text_may_be_shown(tmp_path, attributes, may_bear_text):
    instance = read(tmp_path, image(modality="MG", **attributes))
    assert (instance.kind != "unused", instance.burned_in_text) == (True, may_bear_text)


@pytest.mark.parametrize("options", [["+ti"], ["+ti", "-e"], ["+tb", "-e"], ["+td"], ["+p", "256", "64"], ["+g"]])
def test_a_report_reads_alike_however_it_is_encoded(tmp_path, program, options):
    dataset = objects.report(STUDY, "Nódulo.", replaces=["1.2.3"])
    dataset.private_block(0x0009, "ACME", create=True).add_new(1, "SQ", [item(PatientID="X")])
    subprocess.run([program("dcmconv"), *options, save(tmp_path, dataset), tmp_path / "other"], check=True)
    assert read_instance(tmp_path / "other", LabelWords()) == read(tmp_path, dataset)


def test_classifying_an_image_imports_nothing_slow(tmp_path):
    script = (
        "import pathlib, sys; from likecase.dicom.reading.instances import LabelWords, read_instance;"
        "print(read_instance(pathlib.Path(sys.argv[1]), LabelWords()).kind,"
        "{'highdicom', 'pypdf', 'cv2'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, save(tmp_path, small_mammogram())], text=True)
    assert printed.split() == ["mammogram", "set()"]
