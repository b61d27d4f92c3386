"""HL7 messages to test with, and a listener that examines them in this process."""

from contextlib import contextmanager
from functools import partial

import hl7

from likecase.network.hl7.listener import Hl7Listener
from likecase.network.hl7.messages import examine, read_message
from likecase.network.hl7.mllp import END, START
from likecase.settings import Hl7Settings
from tests.support.peers import HOST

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


@contextmanager
def hl7_listening(settings, spool):
    """Yields the list of outcomes that the listener counts."""
    counted = []
    listener = Hl7Listener(settings, spool, partial(examine, settings=settings.hl7), counted.append)
    listener.start()
    try:
        yield counted
    finally:
        listener.stop()


def acknowledgement(connection, raw):
    connection.sendall(START + raw + END + b"\r")
    reply = hl7.parse(connection.recv(4096).strip(START + END + b"\r"))
    return tuple(reply[f"MSA.{number}"] for number in (1, 2, 3))
