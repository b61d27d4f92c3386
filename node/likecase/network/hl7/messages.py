"""What an HL7 v2 message means to the node: reports, changes to patient IDs, or nothing."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from likecase.cases import Merge, Report
from likecase.errors import UnusableError
from likecase.network.hl7.identifiers import ID_CHANGES, LINKS_AND_MOVES, read_merges
from likecase.network.hl7.results import read_reports
from likecase.network.hl7.segments import Header, read_header, read_segments
from likecase.settings import Hl7Settings


class Outcome(StrEnum):
    """What became of a message. Every message is counted under one of these."""

    REPORT = "report"
    PRELIMINARY = "preliminary"
    ID_CHANGE = "id_change"
    NO_TEXT = "no_text"
    NO_ID_CHANGE = "no_id_change"
    LINK_OR_MOVE = "link_or_move"
    OTHER_TYPE = "other_type"
    ERROR = "error"
    REJECTED = "rejected"


KEPT = (Outcome.REPORT, Outcome.PRELIMINARY, Outcome.ID_CHANGE)


@dataclass(frozen=True)
class Verdict:
    """A message's outcome, and the reason if it teaches nothing. The reason quotes nothing of a patient."""

    outcome: Outcome
    reason: str = ""


def read_message(raw: bytes, settings: Hl7Settings) -> tuple[Report | Merge, ...]:
    """A message's events, in order: none for other types, or for a result without text. Raises UnusableError."""
    return _read(raw, settings)[1]


def examine(path: Path, settings: Hl7Settings) -> Verdict:
    """Reads the message in a file, to tell how to acknowledge it and whether to keep it."""
    try:
        (code, trigger), events = _read(path.read_bytes(), settings)
    except UnusableError as error:
        return Verdict(Outcome.ERROR, str(error))
    if verdict := _verdict_on_type(code, trigger):
        return verdict
    if code == "ADT":
        unchanged = Verdict(Outcome.NO_ID_CHANGE, "it changes no ID that a patient is filed under")
        return Verdict(Outcome.ID_CHANGE) if events else unchanged
    if not events:
        return Verdict(Outcome.NO_TEXT, "the result holds no text, so it was dropped")
    if all(isinstance(event, Report) and event.status == "preliminary" for event in events):
        return Verdict(Outcome.PRELIMINARY, "OBR-25 and OBX-11 do not mark the result as final, so it teaches nothing")
    return Verdict(Outcome.REPORT)


def examine_header(header: Header) -> Verdict | None:
    """The verdict on a message whose MSH shows that the rest need not be read."""
    return None if header.type == ("ADT", "") else _verdict_on_type(*header.type)


def _verdict_on_type(code: str, trigger: str) -> Verdict | None:
    if (code, trigger) in (("ORU", "R01"), ("ORU", "")) or (code == "ADT" and trigger in ID_CHANGES):
        return None
    if code == "ADT" and trigger in LINKS_AND_MOVES:
        return Verdict(Outcome.LINK_OR_MOVE, f"ADT {trigger} links or moves records, which is not applied")
    name = f"{code} {trigger}".strip()
    # A header with a field too few or too many may hold anything here.
    shown = name if re.fullmatch(r"[A-Z]{3}( [A-Z][A-Z0-9]{2})?", name) else "of this type"
    return Verdict(Outcome.OTHER_TYPE, f"messages {shown} are not read")


def _read(raw: bytes, settings: Hl7Settings) -> tuple[tuple[str, str], tuple[Report | Merge, ...]]:
    """A message's type and its events."""
    header = read_header(raw)
    if examine_header(header):
        return header.type, ()
    (code, trigger), segments = header.type, read_segments(raw, settings.character_set)
    if code == "ORU":
        return header.type, tuple(read_reports(segments, settings.issuer, sent=header.field(7)))
    # Before v2.3 the event is in EVN-1 alone.
    trigger = trigger or next((segment.value(1).upper() for segment in segments if segment.name == "EVN"), "")
    return (code, trigger), tuple(read_merges(segments, settings.issuer) if trigger in ID_CHANGES else ())
