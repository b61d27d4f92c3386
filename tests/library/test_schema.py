"""Stored records outlast changes to the dataclasses."""

from dataclasses import dataclass

import msgspec
import pytest

from likecase.cases import Case, Patient
from likecase.errors import StorageError
from likecase.library.records import Record, Terms
from likecase.library.schema import CaseSchema, StoredCase

WHOSE = {"id": "A", "patient": Patient("P", "H")}


@dataclass(frozen=True, kw_only=True)
class Before(Case):
    size: float


class StoredBefore(StoredCase, kw_only=True):
    size: float


@dataclass(frozen=True, kw_only=True)
class After(Case):
    diameter: float
    colour: str = "grey"


class StoredAfter(StoredCase, kw_only=True):
    diameter: float = msgspec.field(name="size")
    colour: str = "grey"


def schema(case_type, stored_type, *upgrades):
    members = {"name": "things", "case_type": case_type, "stored_type": stored_type, "upgrades": upgrades}
    return type("Schema", (CaseSchema,), members)()


def in_millimetres(case):
    return case | {"size": case["size"] * 10}


OLD = schema(Before, StoredBefore).encode(Record(Before(**WHOSE, size=1.5)))


def test_a_record_comes_back_as_it_was_stored():
    record = Record(Before(**WHOSE, size=2), "source", "T-1", 7, Terms("v1", ("cyst",), (), {"shape": "round"}))
    things = schema(Before, StoredBefore)
    assert things.decode(things.encode(record)) == record


def test_a_renamed_or_added_field_is_no_change_of_format():
    assert schema(After, StoredAfter).decode(OLD).case == After(**WHOSE, diameter=1.5)


def test_an_older_record_is_upgraded_once_and_a_newer_one_is_refused():
    later = schema(After, StoredAfter, in_millimetres)
    rewritten = later.encode(later.decode(OLD))
    assert later.decode(rewritten).case.diameter == 15
    with pytest.raises(StorageError, match="upgrade Likecase"):
        schema(Before, StoredBefore).decode(rewritten)


def test_a_field_that_would_not_be_stored_is_an_error_at_once():
    with pytest.raises(TypeError, match="colour"):
        schema(After, StoredBefore)
