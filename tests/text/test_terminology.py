import tomllib
from pathlib import Path
from typing import get_args

import pytest

from likecase.errors import SettingsError
from likecase.text.reading import Reader
from likecase.text.terminology import SHIPPED, Kind


@pytest.fixture
def site(tmp_path):
    def reader(text, encoding="utf-8"):
        path = tmp_path / "site.toml"
        path.write_bytes(text.encode(encoding))
        return Reader([path])

    return reader


def classes(language):
    files = [tomllib.loads(path.read_text("utf-8")) for path in SHIPPED.glob(f"*.{language}.toml")]
    return {(name, kind) for file in files for kind in get_args(Kind) for name in file.get(kind, ())}


@pytest.mark.parametrize("language", ["pt", "es"])
def test_each_language_uses_the_english_concepts_and_classes(language):
    assert classes(language) <= classes("en")
    assert {name for name, kind in classes("en") - classes(language) if kind == "diagnosis"} == set()


def test_every_finding_and_diagnosis_is_found_by_its_own_name(reader):
    missed = []
    for name, kind in reader.terminology.kinds.items():
        reading = reader.read(name)
        if kind in ("finding", "diagnosis") and not reading.findings + reading.diagnoses:
            missed.append(name)
    assert missed == []


def test_the_config_folder_shows_the_shipped_files():
    shown = Path(__file__).parents[2] / "config" / "terminologies"
    assert {path.name for path in shown.iterdir()} == {path.name for path in SHIPPED.iterdir()}


def test_a_site_adds_concepts_and_wordings(site):
    reader = site(
        'language = "en"\n[finding]\n"signet ring sign" = "signet (ring)"\nemphysema = ["black/dark holes"]\n'
        '[cues]\ndenies = "zero"\n[implies]\n"signet ring sign" = "bronchiectasis"'
    )
    found = reader.read("A signet. Dark holes. Zero effusion. Honeycombing.").findings
    assert found == ("signet ring sign", "bronchiectasis", "emphysema", "honeycombing")


def test_a_site_adds_abbreviations(site):
    reader = site('language = "en"\n[abbreviations]\nNPE = "no pleural effusion"\nhcb = "honeycombing"')
    assert reader.read("HCB. NPE or pneumothorax.").findings == ("honeycombing",)


def test_a_site_overrides_a_wording_and_a_class(site):
    reader = site('language = "en"\n[irrelevant]\nlap = ""\n[diagnosis]\nemphysema = ""')
    reading = reader.read("LAP and emphysematous change.")
    assert (reading.findings, reading.diagnoses) == ((), ("emphysema",))


def test_a_site_adds_a_language(site):
    reader = site(
        'language = "de"\nstemmer = "german"\n[cues]\ndenies = "kein"\nand = "und"\n'
        '[finding]\nhoneycombing = "Honigwaben"\nemphysema = "Emphysem"\npneumothorax = "Pneumothorax"'
    )
    assert reader.read("Honigwaben. Kein Emphysem und kein Pneumothorax.").findings == ("honeycombing",)


def test_a_site_adds_a_language_without_spaces(site):
    reader = site('language = "zh"\n[cues]\ndenies = "未见"\n[finding]\nemphysema = "肺气肿"\nnodule = "结节"')
    assert reader.read("双肺见肺气肿。未见结节。").findings == ("emphysema",)


def test_the_name_follows_the_content_and_not_the_layout(site, reader):
    text = 'language = "en"\n[finding]\nemphysema = "holes"\n'
    assert Reader().name == reader.name != site(text).name
    assert site(text).name == site("# ours\n" + text.replace("\n", "\r\n"), "utf-8-sig").name
    assert site(text).name != site(text.replace("holes", "gaps")).name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("language = ", "not valid TOML"),
        ('language = "en"\n[findings]\na = "b"', "findings: unknown key"),
        ('language = "en"\n[finding]\nspot = 3', "finding.spot"),
        ('language = "en"\n[finding]\nspot = "(very big) spot"', "finding.spot.*brackets"),
        ('language = "en"\n[finding]\nspot = "a//b"', "finding.spot.*holds no word"),
        ('language = "en"\n[finding]\nspot = "' + "a/b " * 40 + '"', "finding.spot.*wordings"),
        ('language = "en"\n[finding]\n"a, b" = "c"', "finding.a, b"),
        ('language = "en"\n[cues]\nnegation = "b"', "cues.negation"),
        ('language = "xx"\nstemmer = "klingon"', "stemmer: 'klingon' is not one of"),
        ('language = "en"\n[abbreviations]\n"a b" = "c"', "abbreviations.*one word"),
        ('[finding]\nspot = "dot"', "language"),
        ('[implies]\nemphysema = "holes"', "implies.emphysema.*'holes'"),
        ('[sited.effusion]\n"joint effusion" = "joint"', "sited.effusion.*'joint'"),
    ],
)
def test_a_bad_file_is_named_with_its_key(site, text, cause):
    with pytest.raises(SettingsError, match=f"site.toml.*{cause}"):
        site(text)


def test_an_unreadable_file_is_named(site, tmp_path):
    with pytest.raises(SettingsError, match=r"site\.toml is not UTF-8"):
        site("# nódulo", "cp1252")
    with pytest.raises(SettingsError, match=r"absent\.toml cannot be read"):
        Reader([tmp_path / "absent.toml"])


def test_concepts_may_imply_each_other(site):
    assert site('[implies]\nemphysema = "bulla"\nbulla = "emphysema"').read("Bullae.").findings == (
        "bulla",
        "emphysema",
    )
