"""Chest CT and reports, on real series and between DCMTK's programs."""

import re

from pydicom import dcmread

from likecase.cases import Patient
from likecase.demo import objects
from tests.support.dicom import validation_errors
from tests.support.node import await_idle, cases, likecase, list_text, make_home, saved, served
from tests.support.peers import storescp, storescu

REPORTS = {
    "LIDC-IDRI-0001": "Mr Ambrose Featherstone, seen by Dr Okonkwo. A solitary pulmonary nodule lies low on the left.",
    "LIDC-IDRI-0006": "Mrs Wilhelmina Strauss has marked emphysema, as her daughter feared. No pleural effusion.",
}


def test_real_series_and_reports_answer_another_patients_series_without_their_words(data, program, tmp_path):
    reports, secrets = [], ["Featherstone", "Okonkwo", "Strauss", "daughter", "lies low"]
    for name, text in REPORTS.items():
        header = dcmread(next((data / "ct-series" / name).glob("ct-*")), stop_before_pixels=True)
        reports.append(objects.report(objects.Study(Patient(header.PatientID), uid=header.StudyInstanceUID), text))
        secrets += [header.PatientID, header.StudyInstanceUID, header.SeriesInstanceUID]

    def send(name, called):
        slices = sorted((data / "ct-series" / name).glob("ct-*"))
        syntax = {"JPEG 2000": "-xv", "JPEG-LS L": "-xt", "JPEG Loss": "-xs"}[
            dcmread(slices[0]).file_meta.TransferSyntaxUID.name[:9]
        ]
        assert storescu(program, home.settings.node.port, syntax, *slices, called=called).returncode == 0

    with storescp(program, tmp_path / "pacs") as port:
        home = make_home(tmp_path / "home", port, node={"quiet_seconds": 2})
        with served(home):
            storescu(program, home.settings.node.port, *saved(tmp_path / "reports", reports))
            for name in REPORTS:
                send(name, "LIKECASE")
            await_idle(home)
            send("LIDC-IDRI-0008", "LIKECASE_ASK")
            await_idle(home)

    assert len(cases(home, "exams")) == 2
    paths = list((tmp_path / "pacs").iterdir())
    answer = list(map(dcmread, paths))
    assert sorted("PixelData" in one for one in answer) == [False, True]
    assert {one.PatientID for one in answer} == {"LIDC-IDRI-0008"}
    text = list_text(answer)
    assert re.search(r"Rank \d.*lung nodule", text)
    assert re.search(r"Rank \d.*emphysema", text)
    assert "effusion" not in text
    for path in paths:
        assert not validation_errors(program, path)
        assert not [secret for secret in secrets if secret.encode() in path.read_bytes()]


def test_every_object_by_other_software_is_used_or_set_aside_with_a_reason(data, tmp_path):
    home = make_home(tmp_path / "home")
    annotations = [path for path in (data / "ct-series").glob("*/*.dcm") if not path.name.startswith("ct-")]
    paths = [*(data / "dicom").rglob("*.dcm"), *annotations]
    likecase(home.path, "import", "dicom", *paths, check=False)

    summary = home.status.summary()
    assert (summary["instances"], summary["pending"], summary["failed"]) == (len(paths), 0, 0)
    assert home.database.run("SELECT * FROM instances WHERE kind = 'unused' AND reason = ''") == []
    assert summary["regions"]["cases"] == 0
