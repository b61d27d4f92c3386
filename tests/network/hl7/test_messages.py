import contextlib
import errno
import logging
import socket

import hl7
import pytest
from hl7.client import MLLPClient
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from likecase.cases import Merge, Origin, Patient
from likecase.errors import UnusableError
from likecase.network.hl7.listener import END, START, Hl7Listener
from likecase.network.hl7.messages import read_message
from likecase.network.hl7.segments import MAX_MESSAGE_BYTES
from likecase.settings import Hl7Settings
from tests.support.network import network_settings
from tests.support.peers import HOST, free_port

SETTINGS = Hl7Settings(hosts=(HOST,))


def segment(name, **fields):
    """`f3="x"` sets field 3."""
    values = {int(key[1:]): value for key, value in fields.items()}
    return "|".join([name, *(values.get(number, "") for number in range(1, max(values) + 1))])


def message(*segments, kind="ORU^R01", charset="", control="C1", sent="20240506120000", codec="utf-8"):
    msh = f"MSH|^~\\&|RIS|SITE|LIKECASE|HERE|{sent}||{kind}|{control}|P|2.5.1||||||{charset}"
    return "\r".join([msh, *segments, ""]).encode(codec)


def obx(text, status="F", kind="TX", code="18748-4"):
    return segment("OBX", f2=kind, f3=code, f5=text, f11=status)


def obr(status="F", **fields):
    return segment("OBR", **{"f18": "ACC1", "f22": "20240506113000.5+0100", "f25": status, **fields})


PID = segment("PID", f3="ZQ4711^^^GENERAL^MR", f5="Zebedee^Quill")
RESULT = message(PID, segment("ORC", f1="RE"), obr(), obx("Small left effusion."), "ZDS|1.2.3^RIS^Application^DICOM")
MERGE = message("EVN|A40", PID, "MRG|OLD1^^^GENERAL", kind="ADT^A40^ADT_A39")


def report_of(*segments, settings=SETTINGS, **options):
    (report,) = read_message(message(*segments, **options), settings)
    return report


def test_a_result_gives_its_patient_order_time_and_text():
    (report,) = read_message(RESULT, SETTINGS)
    assert (report.patient, report.accession, report.study_uid) == (Patient("ZQ4711", "GENERAL"), "ACC1", "1.2.3")
    assert (report.text, report.status, report.issued) == ("Small left effusion.", "final", "20240506113000")


def test_each_order_keeps_its_own_patient_accession_and_text():
    first = [PID, segment("ORC", f3="A1"), obr(f18=""), obx("One."), obr(f18="", f3="A2^RIS"), obx("Two.")]
    second = ["PID|||P2", segment("ORC", f3="X"), obr(f18="A3"), obx("Three."), obr(f18="NO TEXT")]
    reports = read_message(message(*first, *second), SETTINGS)
    assert [(report.patient.id, report.accession, report.text) for report in reports] == [
        ("ZQ4711", "A1", "One."),
        ("ZQ4711", "A2", "Two."),
        ("P2", "A3", "Three."),
    ]


@pytest.mark.parametrize(
    ("whole", "part", "status"),
    [
        ("F", "", "final"),
        ("", "F", "final"),
        ("P", "F", "preliminary"),
        ("R", "R", "preliminary"),
        ("F", "P", "preliminary"),
        ("", "", "preliminary"),
        ("?", "F", "preliminary"),
        ("C", "F", "corrected"),
        ("F", "C", "corrected"),
        ("A", "F", "addendum"),
        ("A", "", "preliminary"),
        ("X", "F", "withdrawn"),
        ("C", "W", "withdrawn"),
        ("F", "D", "withdrawn"),
    ],
)
def test_the_status_comes_from_the_order_and_its_observations(whole, part, status):
    assert report_of(PID, obr(whole), obx("Text.", part)).status == status


def test_an_addendum_by_suffix_a_cancelled_order_and_a_deleted_line():
    assert report_of(PID, obr("C"), obx("More.", code="71250&ADT")).status == "addendum"
    assert report_of(PID, segment("ORC", f1="OC"), obr("")).status == "withdrawn"
    assert report_of(PID, obr("C"), obx("Wrong.", "D"), obx("Right.", "C")).text == "Right."


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        (r"a\F\b\S\c\T\d\R\e\E\f", "a|b^c&d~e\\f"),
        (r"one\.br\two\.sp 999999999999\three\X0D0A\four", "one\ntwo\nthree\nfour"),
        (r"\H\Mass\N\ of 5 \XC2B5\m", "Mass of 5 µm"),
        ("one~~two", "one\n\ntwo"),
        ("T1 & T2, 3^2", "T1 & T2, 3^2"),
        (r"left\right and up\down\ alone", r"left\right and up\down\ alone"),
        ("a line\nfeed", "a line\nfeed"),
    ],
)
def test_escapes_and_repetitions_become_plain_text(sent, text):
    assert report_of(PID, obr(), obx(sent, kind="FT")).text == text


def test_coded_observations_give_their_meaning_and_attachments_nothing():
    observations = [obx("Mass."), obx("4^BI-RADS 4^BI", kind="CE"), obx("^application^pdf^Base64^QUJD", kind="ED")]
    assert report_of(PID, obr(), *observations).text == "Mass.\nBI-RADS 4"


@pytest.mark.parametrize("carrier", ["IPC|ACC||1.2.9", obx("1.2.9", "O", "ST", "113014^DICOM Study^DCM")])
def test_the_study_uid_is_also_taken_from_ipc_or_obx(carrier):
    report = report_of(PID, obr(), "ZDS|../x", carrier, obx("Text."))
    assert (report.study_uid, report.text, report.status) == ("1.2.9", "Text.", "final")


@pytest.mark.parametrize(
    ("identifiers", "issuer", "patient"),
    [
        ("007", "", Patient("007")),
        ("007", "SITE", Patient("007", "SITE")),
        ("007^^^&1.2.3&ISO", "", Patient("007", "1.2.3")),
        ("999^^^STATE^SS~007^^^GENERAL^MR", "", Patient("007", "GENERAL")),
        ("1^^^OTHER^MR~007^^^SITE", "SITE", Patient("007", "SITE")),
    ],
)
def test_the_patient_is_chosen_from_the_repetitions_of_pid_3(identifiers, issuer, patient):
    settings = Hl7Settings(hosts=(HOST,), issuer=issuer)
    assert report_of(f"PID|||{identifiers}", obr(), obx("Text."), settings=settings).patient == patient


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("8859/1", "latin-1", "Nódulo"),
        ("8859/5", "iso8859-5", "Узел"),
        ("UNICODE UTF-8", "utf-8-sig", "≥ 5 mm"),
        ("~ISO IR87", "iso2022_jp", "結節本"),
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


def test_a_resend_is_the_same_report_and_a_change_is_another():
    first = report_of(PID, obr(f22=""), obx("Text."))
    assert report_of(PID, obr(f22=""), obx("Text."), control="C2", sent="20250101").id == first.id
    changes = [
        ("PID|||X", obr(f22=""), obx("Text.")),
        (PID, obr("C", f22=""), obx("Text.")),
        (PID, obr(f22=""), obx("b")),
    ]
    assert first.id not in {report_of(*segments).id for segments in changes}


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


@contextlib.contextmanager
def listening(spool, hosts=("localhost",), **limits):
    settings = network_settings(hl7={"port": free_port(), "hosts": hosts}, limits=limits)
    listener = Hl7Listener(settings, spool)
    listener.start()
    try:
        with MLLPClient(HOST, settings.hl7.port) as client:
            client.socket.settimeout(30)
            yield client
    finally:
        listener.stop()


def acknowledgement(client, raw):
    client.socket.sendall(START + raw + END + b"\r")
    reply = hl7.parse(client.socket.recv(4096).strip(START + END + b"\r"))
    return tuple(reply[f"MSA.{number}"] for number in (1, 2, 3))


def is_closed(connection):
    with contextlib.suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def test_results_and_merges_are_kept_and_other_types_only_acknowledged(spool):
    with listening(spool) as client:
        for raw in (RESULT, message(PID, kind="ADT^A08"), MERGE):
            assert acknowledgement(client, raw) == ("AA", "C1", "")
    assert spool.messages == [(RESULT, Origin(HOST)), (MERGE, Origin(HOST))]


def test_a_message_that_cannot_be_kept_is_rejected_and_a_bad_one_is_an_error(spool, caplog):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    caplog.set_level(logging.DEBUG)
    with listening(spool) as client:
        assert acknowledgement(client, message(PID, obx("x"))) == ("AE", "C1", "the result has no OBR segment")
        assert acknowledgement(client, b"Zebedee")[0] == "AR"
        assert acknowledgement(client, RESULT + bytes(MAX_MESSAGE_BYTES)) == (
            "AE",
            "C1",
            "the message is larger than 16 MB",
        )
        spool.room = False
        assert acknowledgement(client, RESULT) == ("AR", "C1", "the disk is nearly full")
        spool.room, spool.keep_message = True, fail
        assert acknowledgement(client, RESULT)[0] == "AR"
    assert not spool.messages
    assert "Zebedee" not in caplog.text and "ZQ4711" not in caplog.text


def test_frames_may_be_split_joined_or_abandoned(spool):
    stream = b"noise" + START + b"MSH|given up" + (START + RESULT + END + b"\r") * 2
    with listening(spool) as client:
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(stream), 7):
            client.socket.sendall(stream[start : start + 7])
        client.socket.sendall(stream + START + RESULT)
        client.socket.shutdown(socket.SHUT_WR)
        with client.socket.makefile("rb") as replies:
            assert replies.read().count(b"MSA|AA|C1") == 4
    assert [raw for raw, _ in spool.messages] == [RESULT] * 4


def test_an_unlisted_host_is_dropped_and_logged(spool, caplog):
    with listening(spool, hosts=("127.0.0.2",)) as client:
        client.socket.sendall(START + RESULT + END + b"\r")
        assert is_closed(client.socket)
    assert not spool.messages and f'add "{HOST}" to hosts' in caplog.text


def test_a_stalled_sender_is_dropped(spool):
    with listening(spool, idle_seconds=0.3) as client:
        client.socket.sendall(START + RESULT)
        assert is_closed(client.socket)
