import json
import re
import subprocess
import sys
import tomllib
from importlib.resources import files

import pytest
from PIL import Image

from likecase.demo import objects, phantoms
from likecase.errors import SettingsError
from likecase.settings import Section, Settings, read_settings
from tests.support.node import cases, json_lines, labelled_studies, likecase, make_home, saved, study


def test_init_prints_what_to_enter_in_the_pacs_and_never_overwrites(tmp_path):
    said = likecase(tmp_path / "home", "init", "--port", 4242, "--peer", "MY PACS@[::1]:104", "--peer", "CT@ct1").stdout
    assert re.search(r"LIKECASE_ASK +\S+ +4242", said)
    settings = read_settings(tmp_path / "home" / "likecase.toml")
    assert [(p.ae_title, p.host, p.port) for p in settings.peers] == [("MY PACS", "::1", 104), ("CT", "ct1", None)]
    assert "already exists" in likecase(tmp_path / "home", "init", check=False).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["init", "--peer", "PACS"], "AET@HOST:PORT"),
        (["init", "--port", 70000], "port"),
        (["status"], "init` first"),
        (["statsu"], "No such command"),
        (["status", "--home", "h"], "--home goes before"),
    ],
)
def test_a_failure_exits_non_zero_with_one_line(tmp_path, arguments, cause):
    done = likecase(tmp_path, *arguments, check=False)
    assert (done.returncode > 0, len(done.stderr.splitlines())) == (True, 1)
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[node]\nquiet_secs = 3", "node.quiet_secs: unknown key"),
        ('[[peers]]\nae_title = "A"\nhots = "x"', "peers.1.hots: unknown key"),
        ("[node\n", "line 1"),
        ('[[peers]]\nae_title = "A"\nhost = "x"\nanswers_to = ["B"]', "names B"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, text, cause):
    (tmp_path / "likecase.toml").write_text(text)
    with pytest.raises(SettingsError, match=cause):
        read_settings(tmp_path / "likecase.toml")


def test_the_example_settings_show_every_key_with_its_default():
    text = files("likecase").joinpath("likecase.toml").read_text()
    shown = tomllib.loads(re.sub(r"(?m)^# (\[.*\]$|\w+ = )", r"\1", text))
    settings = Settings.model_validate(shown)
    for name, section in settings:
        section, keys = (section[0], shown[name][0]) if name == "peers" else (section, shown[name])
        assert isinstance(section, Section)
        assert set(keys) == set(type(section).model_fields)
        for key, default in getattr(Settings(), name) or ():
            assert default in (getattr(section, key), None, ""), f"{name}.{key}"


def test_help_and_status_load_no_heavy_library(tmp_path):
    home = make_home(tmp_path / "home")
    for arguments in (["--help"], ["--home", home.path, "status"]):
        command = [sys.executable, "-X", "importtime", "-m", "likecase", *arguments]
        imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert not re.findall(r"\| +(numpy|pydicom|cv2|numba|sklearn|fastapi)$", imported, re.MULTILINE)


def test_regions_are_imported_once_with_bad_rows_named_and_can_be_asked_about(tmp_path):
    home, rows = make_home(tmp_path / "home"), []
    for seed in range(3):
        phantom = phantoms.mammogram(seed, mass=True)
        Image.fromarray(phantom.image.pixels).save(tmp_path / f"{seed}.png")
        rows.append(f"R{seed},P{seed},{seed}.png,{','.join(map(str, vars(phantom.mass).values()))},mass")
    rows += ["lost,P9,lost.png,1,1,9,9,mass", "R0,P7,1.png,1,1,9,9,mass", "off,P9,1.png,9000,1,9,9,mass"]
    table = tmp_path / "regions.csv"
    table.write_text("\n".join(["id,patient,image,x,y,width,height,label", *rows]))

    done = likecase(home.path, "import", "regions", table, check=False)
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "3 added, 0 replaced, 0 unchanged.")
    assert re.search(
        r"line 5: .*lost.png does not exist\n.*line 6: line 2 has the same id\n.*line 7: .*outside", done.stderr
    )
    assert "0 added, 0 replaced, 3 unchanged" in likecase(home.path, "import", "regions", table, check=False).stdout

    answers = json_lines(likecase(home.path, "ask", "regions", table, "--json", "-k", 5, check=False))
    assert [answer["id"] for answer in answers] == ["R0", "R1", "R2", "lost", "R0", "off"]
    assert (answers[0]["vote"], {match["id"] for match in answers[0]["similar"]}) == (None, {"R1", "R2"})
    assert "does not exist" in answers[3]["error"]

    match = answers[0]["similar"][0]
    assert json.loads(likecase(home.path, "case", match["reference"].lower(), "--json").stdout)["id"] == match["id"]
    assert match["reference"] in (home.path / "audit.log").read_text()

    table.write_text("id,patient,image\nI,Q,0.png")
    (proposed,) = json_lines(likecase(home.path, "ask", "images", table, "--json"))
    assert len(proposed["regions"]) >= 5
    assert proposed["regions"][0].keys() >= {"x", "y", "width", "height", "vote", "similar"}


def test_exams_are_found_by_image_by_report_and_by_words(tmp_path):
    home, rows = make_home(tmp_path / "home"), []
    for seed, finding in enumerate(["effusion", "nodule"]):
        volume, text = phantoms.chest(seed, finding)
        saved(tmp_path / finding, objects.ct_series(study(finding), volume))
        rows.append(f'{finding},P{seed},{finding},"{text}"')
    (tmp_path / "exams.csv").write_text("\n".join(["id,patient,image,report", *rows, "words,P3,,There is emphysema."]))
    likecase(home.path, "import", "exams", tmp_path / "exams.csv")

    (tmp_path / "ask.csv").write_text("id,patient,image,report\nQ,Q,nodule,A small pleural effusion.")
    (by_image,) = json_lines(likecase(home.path, "ask", "exams", tmp_path / "ask.csv", "--json"))
    assert [match["id"] for match in by_image["similar"]] == ["nodule", "effusion"]
    (by_text,) = json_lines(likecase(home.path, "ask", "reports", tmp_path / "ask.csv", "--json", "--method", "text2"))
    assert by_text["similar"][0]["id"] == "effusion"
    assert re.search(r"\n1 +\d+% +words ", likecase(home.path, "ask", "words", "emphysema").stdout)


def test_dicom_files_are_learnt_without_a_running_node_and_only_once(tmp_path):
    home = make_home(tmp_path / "home", node={"quiet_seconds": 3600})
    paths = saved(tmp_path / "files", list(labelled_studies(2)))
    (tmp_path / "files" / "notes.txt").write_text("not DICOM")
    assert "holds 5 cases (+5)" in likecase(home.path, "import", "dicom", tmp_path / "files").stdout
    assert "holds 5 cases (+0)" in likecase(home.path, "import", "dicom", *paths).stdout
    summary = json.loads(likecase(home.path, "status", "--json").stdout)
    assert [summary[key] for key in ("instances", "cases", "pending", "failed")] == [5, 5, 0, 0]
    assert "too few cases" in summary["vote_lacks"]["regions"]
    assert len(cases(home)) == 5
