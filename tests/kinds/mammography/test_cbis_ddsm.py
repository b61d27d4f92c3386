"""Importing a download of CBIS-DDSM, rebuilt from phantoms with the collection's quirks."""

import cv2
import numpy as np
import pytest
from pydicom import uid

from likecase.demo import objects, phantoms
from tests.support.node import cases, encoded, likecase, mammogram, saved, study
from tests.support.nodules import write_table


def save(path, subject, pixels):
    dataset = objects.header(study(subject, accession=""), uid.SecondaryCaptureImageStorage, "MG")
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize, generate_instance_uid=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(dataset))


def add_mass(folder, number, *, mask_scale=1.0, swapped=False, by_uid=False, with_mask=True):
    """Saves one mass's three files. Returns its row of the table, and its true box."""
    made, subject = phantoms.mammogram(number, mass=True), f"Mass-Training_P_0000{number}_LEFT_CC"
    pixels, box = made.image.pixels.astype(np.uint16) * 257, made.mass
    mask = cv2.ellipse(np.zeros(pixels.shape, np.uint8), (box.centre, (box.width, box.height), 0), 255, -1)
    mask[3, 3] = 255
    mask = cv2.resize(mask, None, fx=mask_scale, fy=mask_scale, interpolation=cv2.INTER_NEAREST)
    crop = pixels[box.y : box.y + box.height, box.x : box.x + box.width].copy()
    whole, lesion = (
        (f"1.2.{number}.1", f"1.2.{number}.2") if by_uid else (f"{subject}/07-20-2016", f"{subject}_1/07-21-2016")
    )
    save(folder / "CBIS-DDSM" / whole / "1.000000-full mammogram images-1/1-1.dcm", subject, pixels)
    for place, part in enumerate(([mask, crop] if swapped else [crop, mask]) if with_mask else [crop], 1):
        save(folder / "CBIS-DDSM" / lesion / f"1.000000-ROI mask images-2/1-{place}.dcm", f"{subject}_1", part)
    return table_row(number), box


def table_row(number):
    return {
        "patient_id": f"P_0000{number}",
        "breast_density": 3,
        "left or right breast": "LEFT",
        "image view": "CC",
        "abnormality id": 1,
        "mass shape": "IRREGULAR-ARCHITECTURAL_DISTORTION",
        "mass margins": "N/A",
        "assessment": 4,
        "pathology": "MALIGNANT" if number % 2 else "BENIGN_WITHOUT_CALLBACK",
        "ROI mask file path": f"Mass-Training_P_0000{number}_LEFT_CC_1/1.3.6/1.3.7/000001.dcm\n",
    }


def test_a_download_with_every_quirk_gives_its_masses_and_normals_beside_them(home, tmp_path):
    quirks = [{}, {"swapped": True}, {"mask_scale": 0.87}, {"by_uid": True}, {"with_mask": False}]
    rows, boxes = zip(
        *(add_mass(tmp_path / "tcia", number, **quirk) for number, quirk in enumerate(quirks)), strict=True
    )
    write_table(tmp_path / "tcia/mass_case_description_train_set.csv", [*rows, table_row(9)])
    write_table(tmp_path / "tcia/calc_case_description_train_set.csv", [table_row(3)])

    done = likecase(home.path, "import", "cbis-ddsm", tmp_path / "tcia", check=False)

    assert "P_00004_LEFT_CC_1 of mass_case_description_train_set.csv: the download lacks its mask" in done.stderr
    assert "1 of the 6 masses" in done.stderr
    found = cases(home)
    masses = [case for case in found if case.label == "mass"]
    assert [case.box.overlap(box) > 0.9 for case, box in zip(masses, boxes, strict=False)] == [True] * 4
    assert [(case.patient.id, case.pathology, case.margins) for case in masses[:2]] == [
        ("P_00000", "benign", ""),
        ("P_00001", "malignant", ""),
    ]
    normals = [case for case in found if case.label == "normal"]
    assert [int(case.patient.id[2:]) for case in normals] == [0] * 4 + [1] * 4 + [2] * 4
    assert not any(case.box.overlap(boxes[int(case.patient.id[2:])]) or case.pathology for case in normals)
    assert all("CBIS-DDSM" in case.credit and not case.burned_in_text for case in found)
    assert home.engine.store.state("regions").generation == 1


@pytest.mark.parametrize(("with_table", "cause"), [(False, "no mass_case_description table"), (True, "none of the 1")])
def test_a_folder_that_lacks_the_tables_or_the_images_says_which(home, tmp_path, with_table, cause):
    (tmp_path / "tcia").mkdir()
    if with_table:
        write_table(tmp_path / "tcia/mass_case_description_test_set.csv", [table_row(1)])
    assert cause in likecase(home.path, "import", "cbis-ddsm", tmp_path / "tcia", check=False).stderr


def test_normals_are_mined_for_any_table_that_marks_all_its_masses_and_only_once(home, tmp_path):
    made, image = mammogram(study("A"))
    row = {"id": "a", "patient": "A", "image": saved(tmp_path, [image])[0], "label": "mass", **vars(made.mass)}
    command = "import", "regions", write_table(tmp_path / "a.csv", [row]), "--mine-normals"
    assert "5 added" in likecase(home.path, *command).stdout
    assert "0 added, 0 replaced, 5 unchanged" in likecase(home.path, *command).stdout
    assert [case.label for case in cases(home)] == ["mass", *["normal"] * 4]
