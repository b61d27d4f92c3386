"""What every table must declare, and what may change of stored facts."""

import re
from pathlib import Path

import msgspec
import pytest

import likecase
from likecase.cases import Instance
from likecase.errors import StorageError
from likecase.storage import facts, schema
from likecase.storage.table import ErasedCase, ErasedInstance, ErasedPatient, ErasedPatientId, ErasedStudy

STORED_NAMES = {
    "Instance": "uid kind patient study_uid series_uid accession study_date created reason unused_as laterality view "
    "for_processing burned_in_text drawings report references",
    "Patient": "id issuer",
    "Drawing": "image_uid box series_uid study_uid label text by_person",
    "Box": "x y width height",
    "Report": "id patient text status study_uid accession issued replaces",
}


def test_every_table_is_declared(home):
    found = home.database.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
    assert sorted(found) == sorted(table.name for table in schema.TABLES)


@pytest.mark.parametrize("table", schema.TABLES, ids=lambda table: table.name)
def test_a_table_that_can_name_a_patient_says_how_she_is_erased_from_it(table):
    names_her = re.search(r"\b(patient_id|study_uid|image_uid|accession|case_id|reference)\b", table.columns)
    erasures = {ErasedCase, ErasedInstance, ErasedPatient, ErasedPatientId, ErasedStudy}
    assert not names_her or erasures & set(table.removed_by) or "ON DELETE CASCADE" in table.columns or table.triggers


def test_no_sql_lies_outside_storage():
    root = Path(likecase.__file__).parent
    sql = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE) .*\b(FROM|INTO|SET)\b|import sqlite3")
    assert {path.relative_to(root).parts[0] for path in root.rglob("*.py") if sql.search(path.read_text())} == {
        "storage"
    }


def test_no_stored_fact_loses_its_name_without_an_upgrade():
    """To rename one, append to `facts.UPGRADES` and then change it here."""
    stored = msgspec.json.schema(Instance)["$defs"]
    for name, fields in STORED_NAMES.items():
        assert set(fields.split()) <= set(stored[name]["properties"])


def test_facts_of_a_later_release_are_refused():
    with pytest.raises(StorageError, match="upgrade Likecase"):
        facts.decode(b"\x80", facts.VERSION + 1)
