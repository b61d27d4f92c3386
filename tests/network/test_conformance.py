"""Holds the tables of docs/conformance.md to the code."""

import re
from functools import reduce
from pathlib import Path

from likecase.dicom.syntaxes import DECODABLE
from likecase.network.dimse import query_retrieve, statuses
from likecase.network.dimse.contexts import DECODED_CLASSES
from likecase.network.dimse.upper_layer import protocol, store_provider
from likecase.network.hl7 import listener as hl7_listener
from likecase.network.hl7.identifiers import ID_CHANGES, LINKS_AND_MOVES
from likecase.network.hl7.messages import Outcome
from likecase.network.hl7.results import RESULT_STATUSES
from likecase.network.hl7.segments import CHARACTER_SETS
from likecase.settings import Settings

STATEMENT = (Path(__file__).parents[2] / "docs" / "conformance.md").read_text("utf-8")


def table(heading):
    (section,) = re.findall(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", STATEMENT, re.MULTILINE | re.DOTALL)
    rows = [[cell.strip() for cell in line[1:-1].split("|")] for line in section.splitlines() if line.startswith("|")]
    assert rows[2:]
    return rows[2:]


def test_the_syntaxes_classes_and_models_are_those_negotiated():
    assert table("Transfer syntaxes") == [[syntax.name, syntax] for syntax in DECODABLE]
    assert table("Classes limited to those syntaxes") == [[sop_class.name, sop_class] for sop_class in DECODED_CLASSES]
    assert [row[1] for row in table("Services") if "Study Root" in row[0]] == [
        query_retrieve.FIND,
        query_retrieve.MOVE,
        query_retrieve.GET,
    ]


def test_the_parameters_are_the_defaults():
    constants = [
        protocol.ANNOUNCED_PDU_BYTES,
        protocol.MAX_PDU_BYTES,
        store_provider.IMPLEMENTATION_UID,
        store_provider.IMPLEMENTATION_VERSION,
    ]
    for _, value, setting in table("Parameters"):
        actual = reduce(getattr, setting.strip("`").split("."), Settings()) if setting else constants.pop(0)
        assert value == str(actual)
    assert not constants


def test_every_status_and_rejection_that_is_sent_has_its_row():
    assert [int(row[0], 16) for row in table("C-STORE statuses sent")] == list(statuses.Status)
    assert [tuple(map(int, row[:3])) for row in table("Rejections")] == [entry.value for entry in statuses.Rejection]


def test_the_statuses_received_have_the_stated_outcome():
    for code, _, outcome in table("C-STORE statuses received"):
        assert (statuses.is_stored(int(code, 16)) or int(code, 16) == statuses.DUPLICATE) == (outcome == "stored")
    rows = {int(row[0], 16): row for row in table("Query and retrieve statuses received")}
    assert tuple(code for code, row in rows.items() if row[2] == "a match") == statuses.PENDING
    assert rows[statuses.CANCELLED][2] == "capped" and "register" in rows[statuses.DESTINATION_UNKNOWN][3]


def test_the_hl7_tables_are_those_of_the_reader():
    codes = [hl7_listener.ACCEPT, hl7_listener.ERROR, hl7_listener.REJECT]
    assert [row[0] for row in table("Acknowledgements")] == codes
    assert {row[0]: row[1] for row in table("Result statuses")} == RESULT_STATUSES
    assert [row[0].strip("`") for row in table("Outcomes")] == list(Outcome)
    changes, links, moves, _ = (tuple(re.findall(r"A\d\d", row[0])) for row in table("Merges and changes of ID"))
    assert (changes, links + moves) == (ID_CHANGES, LINKS_AND_MOVES)
    assert dict(table("Character sets")) == CHARACTER_SETS
