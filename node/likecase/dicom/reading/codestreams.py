"""Checks on a compressed frame before a decoder sees it.

Decoders allocate whatever the stream declares, and GDCM ends the whole process on a malformed JPEG header.
"""

import struct

from likecase.errors import UnusableError

_START_OF_IMAGE, _START_OF_SCAN, _FILL = b"\xff\xd8", 0xDA, 0xFF
_START_OF_FRAME = {0xC0, 0xC1, 0xC2, 0xC3, 0xF7}
_MOST_SEGMENTS, _LEAST_PRECISION = 1000, 2


def check_codestream(stream: bytes, shape: tuple[int, int, int], bits_allocated: int) -> None:
    """Refuses a JPEG, JPEG-LS or JPEG 2000 stream of other rows, columns or samples than `shape`."""
    try:
        declared, precision = _jpeg(stream) if stream.startswith(_START_OF_IMAGE) else _jpeg_2000(stream)
    except struct.error:
        raise UnusableError("the pixel data is damaged: it ends within its header") from None
    if declared != shape or precision > max(bits_allocated, 8):
        raise UnusableError("the compressed image's dimensions or depth differ from its header's")


def _jpeg(stream: bytes) -> tuple[tuple[int, int, int], int]:
    """The frame header (ITU-T T.81 B.2.2), if an unbroken chain of segments leads through it to the scan."""
    at, frame = len(_START_OF_IMAGE), None
    for _ in range(_MOST_SEGMENTS):
        lead, marker, length = struct.unpack_from(">BBH", stream, at)
        if lead != _FILL:
            break
        if marker in _START_OF_FRAME and struct.unpack_from("B", stream, at + 4)[0] >= _LEAST_PRECISION:
            precision, rows, columns, samples = struct.unpack_from(">BHHB", stream, at + 4)
            frame = (rows, columns, samples), precision
        elif marker == _START_OF_SCAN and frame:
            return frame
        at += 1 if marker == _FILL else 2 + length
    raise UnusableError("the pixel data is damaged: its JPEG header is malformed")


def _jpeg_2000(stream: bytes) -> tuple[tuple[int, int, int], int]:
    """The SIZ segment (ITU-T T.800 A.5.1)."""
    if (at := stream.find(b"\xff\x4f\xff\x51")) < 0:
        raise UnusableError("the pixel data is damaged: it has no JPEG or JPEG 2000 header")
    width, height, left, top, samples, depth = struct.unpack_from(">4L16xHB", stream, at + 8)
    return (height - top, width - left, samples), (depth & 0x7F) + 1
