import contextlib

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from likecase.cases import Merge, Patient
from likecase.errors import UnusableError
from likecase.network.hl7.messages import read_message
from likecase.settings import Hl7Settings
from tests.support.hl7 import (
    MERGE,
    PID,
    RESULT,
    SETTINGS,
    message,
    obr,
    obx,
    report_of,
)
from tests.support.peers import HOST


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("8859/1", "latin-1", "Nódulo"),
        ("8859/5", "iso8859-5", "Узел"),
        ("UNICODE UTF-8", "utf-8-sig", "≥ 5 mm"),
        ("~ISO IR87", "iso2022_jp", "結節本"),
        ("~ISO IR87~ISO IR159", "iso2022_jp_1", "結節丂"),
        ("ISO IR6~ISO IR87", "iso2022_jp", "結節"),
        ("ISO IR14", "shift_jis", "ｹｯｾﾂ"),
        ("ISO IR6", "ascii", "Nodule"),
        ("8859/1~ASCII", "latin-1", "Nódulo"),
        ("iso-8859-15", "iso8859-15", "œdème"),
        ("Windows-1250", "cp1250", "płuco"),
        ("BIG-5", "big5", "功四"),
        ("", "cp1252", "“Nódulo”"),
    ],
)
def test_msh_18_or_else_the_setting_gives_the_character_set(charset, codec, text):
    settings = Hl7Settings(hosts=(HOST,), character_set="cp1252")
    assert report_of(PID, obr(), obx(text), charset=charset, codec=codec, settings=settings).text == text


def test_other_line_ends_and_delimiters_give_the_same_report():
    others = RESULT.translate(bytes.maketrans(b"|^~\\&", b"#*!?%"))
    for variant in (RESULT.replace(b"\r", b"\n"), RESULT.replace(b"\r", b"\r\n"), b"\r\n" + RESULT, others):
        assert read_message(variant, SETTINGS) == read_message(RESULT, SETTINGS)


def test_a40_gives_a_merge_and_other_types_nothing():
    assert read_message(MERGE, SETTINGS) == (Merge(Patient("OLD1", "GENERAL"), Patient("ZQ4711", "GENERAL")),)
    assert read_message(message(PID, kind="ADT^A08"), SETTINGS) == ()


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "MSH"),
        (b"MSH|^^^^|", "MSH"),
        (message(obr(), obx("x")), "no PID"),
        (message('PID|||""', obr(), obx("x")), "PID-3"),
        (message(PID, obx("x")), "no OBR"),
        (message(PID, kind="ADT^A40"), "MRG"),
        (message(PID, obr(), obx("é"), codec="latin-1"), "not utf-8 text"),
        (message(PID, charset="EBCDIC"), "MSH-18"),
        (message(PID, "|" * 300_000), "parts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_cause(raw, cause):
    with pytest.raises(UnusableError, match=cause):
        read_message(raw, SETTINGS)


pieces = st.sampled_from([*(bytes([byte]) for byte in b"|^~\\&\r\n\0"), b"\rMSH", b"\rOBR", b"\rPID", b"\\X", b""])


@hypothesis_settings(max_examples=1500)
@given(
    st.sampled_from([RESULT, MERGE]),
    st.lists(st.tuples(st.integers(0, 250), st.integers(0, 12), pieces | st.binary(max_size=4)), max_size=6),
)
def test_a_damaged_message_is_read_or_unusable(raw, damage):
    for place, length, piece in damage:
        raw = raw[:place] + piece + raw[place + length :]
    with contextlib.suppress(UnusableError):
        assert all(isinstance(item, Merge) or item.patient.id for item in read_message(raw, SETTINGS))
