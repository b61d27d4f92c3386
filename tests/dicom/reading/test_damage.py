import logging
import random
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from pydicom import config, uid

from likecase.cases import Answer, Box
from likecase.demo import objects
from likecase.dicom.pixels import read_image
from likecase.dicom.reading import limits
from likecase.dicom.reading.instances import read_damaged, read_instance
from likecase.dicom.writing.answers import read_lines, write_answer
from likecase.errors import UnusableError
from likecase.phrasing import wordings
from likecase.settings import LabelWords
from tests.support import dicom
from tests.support.dicom import STUDY, changed, read, save, small_mammogram

OPEN_SEQUENCE = struct.pack("<HH2sxxL", 0x0040, 0xA730, b"SQ", 0xFFFFFFFF)
OPEN_ITEM, EMPTY_ITEM = (struct.pack("<HHL", 0xFFFE, 0xE000, length) for length in (0xFFFFFFFF, 0))
CLOSE = struct.pack("<HHLHHL", 0xFFFE, 0xE00D, 0, 0xFFFE, 0xE0DD, 0)


def refusal(path):
    with pytest.raises(UnusableError) as error:
        read_instance(path, LabelWords())
    return str(error.value)


def report_with(folder, tail):
    path = save(folder, changed(objects.report(STUDY, "-"), ContentSequence=None))
    path.write_bytes(path.read_bytes() + tail)
    return path


def bomb(folder):
    plain = save(folder, small_mammogram(PixelData=None)).read_bytes()
    dataset = small_mammogram()
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    path = save(folder, dataset)
    meta, body = (data[: 144 + struct.unpack_from("<L", data, 140)[0]] for data in (path.read_bytes(), plain))
    deflater = zlib.compressobj(wbits=-15)
    start = deflater.compress(plain[len(body) :] + struct.pack("<HH2sxxL", 0x7FE0, 0x10, b"OW", 4_000_000_000))
    start += deflater.flush(zlib.Z_FULL_FLUSH)
    megabyte = deflater.compress(bytes(1_000_000)) + deflater.flush(zlib.Z_FULL_FLUSH)
    path.write_bytes(meta + start + megabyte * 4000 + deflater.flush())
    return path


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"StudyInstanceUID": None}, "no Study Instance UID"),
        ({"SeriesInstanceUID": ""}, "no Series Instance UID"),
        ({"SOPInstanceUID": None}, "no SOP Instance UID"),
        ({"StudyInstanceUID": "1." * 40 + "1"}, "longer than 64"),
        ({"SOPInstanceUID": "1.2.3"}, "differs"),
        ({"Rows": 65535, "Columns": 65535}, "pixels in a frame"),
        ({"NumberOfFrames": 2**31 - 1}, "frames"),
        ({"Rows": 97}, "does not fit"),
        ({"Columns": 40}, "does not fit"),
        ({"Rows": 0}, "impossible"),
        ({"BitsStored": 17}, "impossible"),
    ],
)
def test_an_inconsistent_header_is_refused_with_its_cause(tmp_path, attributes, cause):
    assert cause in refusal(save(tmp_path, small_mammogram(**attributes)))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless])
def test_a_truncated_image_is_never_taken_for_a_mammogram(tmp_path, syntax):
    dataset = small_mammogram()
    if syntax.is_compressed:
        dataset.compress(syntax, generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax
    path = save(tmp_path, dataset)
    whole = path.read_bytes()
    for length in [*range(0, len(whole) - 2, 37), len(whole) - 2]:
        path.write_bytes(whole[:length])
        try:
            assert read_instance(path, LabelWords()).kind == "unused"
        except UnusableError as error:
            assert str(error)


def test_deep_nesting_and_endless_items_are_refused(tmp_path):
    assert "nested" in refusal(report_with(tmp_path, (OPEN_SEQUENCE + OPEN_ITEM) * 10_000 + CLOSE * 10_000))
    assert "items" in refusal(report_with(tmp_path, OPEN_SEQUENCE + EMPTY_ITEM * limits.ELEMENTS.most + CLOSE[8:]))


def test_a_deflate_bomb_is_refused_in_bounded_memory(tmp_path):
    path = bomb(tmp_path)
    tracemalloc.start()
    try:
        assert "after inflating" in refusal(path)
        assert tracemalloc.get_traced_memory()[1] < 1.25 * limits.INFLATED_BYTES.most
    finally:
        tracemalloc.stop()


def test_a_damaged_objects_sender_can_still_be_told(tmp_path):
    cut = save(tmp_path, small_mammogram())
    cut.write_bytes(cut.read_bytes()[:-99])
    nameless = save(tmp_path, small_mammogram(SOPInstanceUID=None, SeriesInstanceUID=None))
    for path in (cut, nameless, bomb(tmp_path), report_with(tmp_path, (OPEN_SEQUENCE + OPEN_ITEM) * 99)):
        assert (read_damaged(path).patient, read_damaged(path).study_uid) == (STUDY.patient, STUDY.uid)
        (notice,) = write_answer(Answer(kind="notice", notes=("It is damaged.",)), wordings(), [path], uid_seed="1")
        assert (notice.PatientID, notice.StudyInstanceUID) == ("P1", STUDY.uid)
        assert read_lines(notice)[1] == "Note: It is damaged."


@pytest.mark.parametrize("study_uid", [None, "", "1." * 40 + "1", "1.2\\1.3"])
def test_an_object_without_a_study_keeps_its_patient(tmp_path, study_uid):
    damaged = read_damaged(save(tmp_path, small_mammogram(StudyInstanceUID=study_uid)))
    assert (damaged.patient, damaged.study_uid, damaged.accession) == (STUDY.patient, "", "A1")


def test_a_truncated_object_keeps_its_patient_whole_or_not_at_all(tmp_path):
    path = save(tmp_path, small_mammogram(PatientID="P12345"))
    whole = path.read_bytes()
    complete = whole.index(b"P12345") + 6
    for length in range(complete - 30, complete + 400, 3):
        path.write_bytes(whole[:length])
        if length >= complete:
            assert read_damaged(path).patient.id == "P12345"
        else:
            with pytest.raises(UnusableError, match="neither a patient nor a study"):
                read_damaged(path)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("tag", [(2, 0x12), (8, 0x20), (8, 0x70), (0x10, 0x10), (0x10, 0x30), (0x18, 0x15)])
@pytest.mark.parametrize("damage", [b"\xff\xff\xff\x7f", b"US\x01\0"])
def test_damage_before_the_patient_or_study_hides_neither(tmp_path, syntax, tag, damage):
    dataset = small_mammogram()
    dataset.file_meta.TransferSyntaxUID = syntax
    data = bytearray((path := save(tmp_path, dataset)).read_bytes())
    at = data.index(struct.pack("<HH", *tag)) + 4
    data[at : at + 4] = damage
    path.write_bytes(data)
    assert (read_damaged(path).patient, read_damaged(path).study_uid) == (STUDY.patient, STUDY.uid)


def test_odd_values_are_quoted_in_no_log_or_warning(tmp_path, caplog, recwarn):
    dataset = small_mammogram(StudyInstanceUID="../../SECRET", AccessionNumber="SECRET" * 9, StudyDate="SECRET")
    caplog.clear()
    recwarn.clear()
    with caplog.at_level(logging.DEBUG):
        assert read(tmp_path, dataset).study_date == ""
    assert "SECRET" not in caplog.text + "".join(str(warning.message) for warning in recwarn)


def test_a_fault_in_our_own_code_is_not_called_damage(tmp_path, monkeypatch):
    monkeypatch.setattr("likecase.dicom.reading.instances.read_image_header", lambda file: {}["kind"])
    monkeypatch.setattr("likecase.dicom.pixels.grey_table", lambda *arguments: {}["table"])
    with pytest.raises(KeyError):
        read(tmp_path, small_mammogram())
    with pytest.raises(KeyError):
        read_image(save(tmp_path, small_mammogram()))


def test_reading_leaves_the_settings_of_other_libraries_alone(tmp_path):
    level = logging.getLogger("pypdf").level
    assert read(tmp_path, dicom.pdf_report(STUDY, "Clear.")).kind == "report"
    assert config.settings.reading_validation_mode == config.WARN
    assert logging.getLogger("pypdf").level == level


SEEDS = {
    "standard": lambda image: objects.drawing(image, [Box(1, 2, 30, 40)], "mass"),
    "ohif": lambda image: dicom.ohif_drawing(STUDY, image, [("ELLIPSE", [30, 10, 30, 50, 20, 30, 40, 30])], "mass"),
    "gsps": lambda image: dicom.presentation_state(
        STUDY, image, [dicom.annotation("CIRCLE", [0.5, 0.5, 0.6, 0.5], "DISPLAY", "x")]
    ),
    "seg": lambda image: dicom.segmentation(image, np.eye(image.Rows, image.Columns)),
    "report": lambda image: objects.report(STUDY, "Clear.", replaces=["1.2"]),
    "pdf": lambda image: dicom.pdf_report(STUDY, "a"),
    "selection": lambda image: objects.selection(STUDY, [image]),
    "image": lambda image: changed(image, Rows=16, Columns=16, PixelData=image.PixelData[:512]),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_mutated_object_is_read_or_refused(tmp_path, seed):
    path, rng, outcomes = save(tmp_path, SEEDS[seed](small_mammogram())), random.Random(seed), set()
    whole = path.read_bytes()
    for _ in range(250):
        data = bytearray(whole)
        for _ in range(rng.choice([1, 1, 3])):
            at, patch = rng.randrange(128, len(data)), rng.choice([rng.randbytes(1), b"\xff" * 4, b"\0\0", b"\\"])
            data[at : at + len(patch)] = patch
        path.write_bytes(data)
        try:
            instance = read_instance(path, LabelWords())
            if instance.kind == "mammogram":
                read_image(path)
        except UnusableError:
            outcomes.add("refused")
            continue
        outcomes.add("read")
        assert all(1 <= one.box.width < 1e7 and 1 <= one.box.height < 1e7 for one in instance.drawings)
        assert len(write_answer(Answer(kind="notice"), wordings(), [path], uid_seed="1")) == 1
    assert outcomes == {"read", "refused"}


def test_the_manual_states_every_limit(request):
    manual = (request.config.rootpath / "docs" / "dicom-objects.md").read_text("utf-8")
    rows = [f"| {limit.most:,} | {limit.what} |" for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert manual.partition("| Limit | Of |\n|---|---|\n")[2].splitlines() == rows
