import csv

from tests.support.node import json_lines, likecase

REPORTS = {
    "mass": "Left breast: 18 mm irregular mass. BI-RADS 5.\nAddendum: core biopsy: invasive ductal carcinoma.",
    "two": "Dos nódulos en la mama derecha. Mama izquierda: BI-RADS 1. Mama derecha: BI-RADS 3.",
    "chest": "Dark holes in both lungs. Possible pneumonia. No effusion.",
}


def table(tmp_path, reports):
    with (path := tmp_path / "reports.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "patient", "report"), *((id, id, text) for id, text in reports.items())])
    return path


def test_reports_are_read_by_the_sites_terminology_and_nothing_is_stored(tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "likecase.toml").write_text('[text]\nterminologies = ["ours.toml"]')
    (home / "ours.toml").write_text('language = "en"\n[finding]\nemphysema = "dark holes"')
    mass, two, chest = json_lines(likecase(home, "read", table(tmp_path, REPORTS), "--json"))
    assert (mass["id"], mass["left"]["teaches"], mass["left"]["pathology"]) == ("mass", "mass", "malignant")
    assert mass["left"]["sentence"] == "Left breast: 18 mm irregular mass."
    assert (mass["right"]["teaches"], mass["right"]["pathology"]) == (None, None)
    assert (two["left"]["teaches"], two["right"]["reason"]) == ("normal", "several_masses")
    assert (chest["affirmed"], chest["doubted"], chest["organ"]) == (["emphysema"], ["pneumonia"], "lung")
    assert {path.name for path in home.iterdir()} == {"likecase.toml", "ours.toml"}


def test_a_bad_row_is_named_and_the_others_are_read(tmp_path):
    reports = {"empty": "", "long": "a" * 500_001, **REPORTS}
    done = likecase(tmp_path / "home", "read", table(tmp_path, reports), check=False)
    assert done.returncode == 1
    assert "2 of 5 rows could not be read" in done.stderr
    assert "longer than 500,000 characters" in done.stderr
    assert "Left breast: mass; malignant at biopsy" in done.stdout
    assert "Right breast: nothing, as the breast has several masses" in done.stdout
    assert not (tmp_path / "home").exists()
