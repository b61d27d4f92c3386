"""From the bytes of an HL7 v2 message to segments of plain text."""

import re
from dataclasses import dataclass
from typing import Any

import hl7

from likecase.errors import UnusableError
from likecase.network.spool import HEAD_BYTES

MAX_MESSAGE_BYTES = 16 << 20
MAX_DELIMITERS = 200_000
"""A limit on memory, since the parser makes an object for each part between two delimiters."""

CHARACTER_SETS = {
    "ASCII": "ascii",
    "ISO IR6": "ascii",
    **{f"8859/{part}": f"iso8859-{part}" for part in (1, 2, 3, 4, 5, 6, 7, 8, 9, 15)},
    "UNICODE": "utf-8",
    "UNICODE UTF-8": "utf-8",
    "ISO IR14": "shift_jis",
    **dict.fromkeys(("ISO IR87", "ISO IR159", "JAS2020", "JIS X 0202"), "iso2022_jp_ext"),
    "GB 18030-2000": "gb18030",
    "KS X 1001": "euc_kr",
    "BIG-5": "big5",
    "CNS 11643-1992": "ascii",
}
"""HL7 table 0211, and Python's codecs. Python has none for CNS 11643, so only its ASCII part is read.

UTF-16 and UTF-32 are left out: their characters can hold the bytes that frame a message in MLLP.
"""
_OTHER_NAMES = {
    "UTF-8": "utf-8",
    "ISO IR192": "utf-8",
    "US-ASCII": "ascii",
    "LATIN1": "iso8859-1",
    "ISO IR100": "iso8859-1",
    **{f"ISO-{name}": codec for name, codec in CHARACTER_SETS.items() if name.startswith("8859")},
    **{f"{prefix}{page}": f"cp{page}" for prefix in ("WINDOWS-", "CP") for page in range(1250, 1259)},
}
"""Not in the table, but common."""

_DELIMITER = rb"[!-/:-@\[-`{-~]"
_START = re.compile(rb"MSH(" + _DELIMITER + rb")(" + _DELIMITER + rb"{4,5}?)\1[^\r\n]*")
_FORMATTING = re.compile(r"\.(br|sp|ce|sk|in|ti|fi|nf) ?[+-]?\d*")


@dataclass(frozen=True)
class Header:
    """The MSH segment, read before the character set is known."""

    separator: str
    fields: tuple[str, ...]

    def field(self, number: int) -> str:
        return self.fields[number - 1] if number <= len(self.fields) else ""

    @property
    def type(self) -> tuple[str, str]:
        """MSH-9: the message code and the trigger event."""
        code, trigger, *_ = [*self.field(9).upper().split(self.field(2)[0]), ""]
        return code.strip(), trigger.strip()


def _trimmed(raw: bytes) -> bytes:
    return raw.removeprefix(b"\xef\xbb\xbf").strip()


def read_header(raw: bytes) -> Header:
    """The MSH segment at the start of a message. Raises UnusableError if there is none."""
    start = _START.match(_trimmed(raw[:HEAD_BYTES]))
    if not start or len(set(start[1] + start[2][:4])) != 5:
        raise UnusableError("the message does not start with an MSH segment and five different delimiters")
    separator = start[1].decode()
    return Header(separator, tuple(start[0].decode("latin-1").split(separator)))


@dataclass(frozen=True)
class Segment:
    """One segment's values as plain text. Numbers count from 1, as in the standard. What is absent or null is empty."""

    parsed: Any
    codec: str

    @property
    def name(self) -> str:
        return str(self.parsed[0]).strip()

    def repetitions(self, field: int) -> int:
        return len(self.parsed[field]) if field < len(self.parsed) else 0

    def value(self, field: int, component: int = 1, subcomponent: int = 1, *, repetition: int = 1) -> str:
        part = self.parsed
        for index in (field, repetition - 1, component - 1, subcomponent - 1):
            parts = [part] if isinstance(part, str) else part
            part = parts[index] if index < len(parts) else ""
        return self._unescaped(str(part)).strip()

    def lines(self, field: int) -> list[str]:
        """A text field's repetitions, each whole, since senders leave a text's own ^ and & unescaped."""
        return [self._unescaped(str(part)) for part in self.parsed[field]] if self.repetitions(field) else []

    def _unescaped(self, text: str) -> str:
        """The text with its escape sequences replaced (HL7 v2.5 2.7)."""
        # The library's own function logs the text, and repeats a line break as often as it is told.
        escape = re.escape(self.parsed.esc)
        return "" if text == '""' else re.sub(f"{escape}([^{escape}]*){escape}", self._meaning, text)

    def _meaning(self, sequence: re.Match[str]) -> str:
        code = sequence[1]
        delimiters = dict(zip("FRSTE", self.parsed.separators[1:5] + self.parsed.esc, strict=True))
        if code in delimiters:
            return str(delimiters[code])
        if formatting := _FORMATTING.fullmatch(code):
            return "\n" if formatting[1] in ("br", "sp", "ce") else " "
        if re.fullmatch(r"X([0-9A-Fa-f]{2})+", code):
            return bytes.fromhex(code[1:]).decode(self.codec, "replace")
        return "" if re.fullmatch(r"[HN]|[CM][0-9A-Fa-f]{4,6}|Z\w*", code) else sequence[0]


def check_size(size: int) -> None:
    """Raises UnusableError for a message of more bytes than are read."""
    if size > MAX_MESSAGE_BYTES:
        raise UnusableError(f"the message is larger than {MAX_MESSAGE_BYTES >> 20} MB")


def read_segments(raw: bytes, default_codec: str) -> list[Segment]:
    """A message's segments. Raises UnusableError if it is past a limit, or cannot be decoded or split."""
    check_size(len(raw))
    header = read_header(raw)
    delimiters = header.separator + header.field(2)[:4] + "\r\n"
    if sum(raw.count(delimiter.encode()) for delimiter in delimiters) > MAX_DELIMITERS:
        raise UnusableError(f"the message has more than {MAX_DELIMITERS} parts")
    codec = _codec(header) or default_codec
    try:
        text = _trimmed(raw).decode(codec)
    except LookupError:
        raise UnusableError("hl7.character_set in likecase.toml is not a known character set") from None
    except UnicodeError:
        raise UnusableError(f"the message is not {codec} text: correct MSH-18 or hl7.character_set") from None
    # Segments end with CR. A bare LF is taken for one only if there is no CR, since it may also be part of a report.
    text = text.replace("\r\n", "\r") if "\r" in text else text.replace("\n", "\r")
    try:
        return [Segment(segment, codec) for segment in hl7.parse(text) if isinstance(segment, hl7.Segment)]
    except (hl7.ParseException, IndexError, ValueError):
        raise UnusableError("the message cannot be split into segments") from None


def _codec(header: Header) -> str:
    """The codec for MSH-18, or nothing if it is empty. Of several sets the last but for ASCII extends the others."""
    known = {_bare(name): codec for name, codec in (CHARACTER_SETS | _OTHER_NAMES).items()}
    names = [bare for name in header.field(18).split(header.field(2)[1]) if (bare := _bare(name))]
    if not all(name in known for name in names):
        raise UnusableError("MSH-18 names a character set that is not supported: send UNICODE UTF-8")
    return min((known[name] for name in reversed(names)), key=lambda codec: codec == "ascii", default="")


def _bare(name: str) -> str:
    return re.sub(r"[^A-Z0-9]", "", name.upper())
