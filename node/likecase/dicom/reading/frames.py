"""Stored pixel values, frame by frame, from any decodable transfer syntax."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydicom import encaps, uid
from pydicom.pixels import get_decoder

from likecase.dicom.attributes import number, numbers, text
from likecase.dicom.damage import refusing_damage
from likecase.dicom.reading import limits
from likecase.dicom.reading.codestreams import check_codestream
from likecase.dicom.reading.files import File, PixelData
from likecase.dicom.syntaxes import DECODERS
from likecase.errors import UnusableError

Codes = NDArray[np.uint8] | NDArray[np.uint16]
"""Pixels as allocated, unsigned and with any unused bits: indexes into a lookup table."""

_COLOUR = {"RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT"}
_DECODER_BYTES = 10
"""The most that a decoder needs for each sample, with its copies. OpenJPEG works in 32 bits."""


@dataclass(frozen=True)
class Depth:
    """How a pixel's bits hold its stored value."""

    allocated: int
    stored: int
    signed: bool
    padding: tuple[int, ...] = ()
    """The padding value, or both ends of its range."""

    def stored_values(self) -> NDArray[np.int32]:
        """The stored value of every possible code."""
        return self._interpret(np.arange(1 << self.allocated, dtype=np.int32))

    def is_padding(self, stored: NDArray[np.int32]) -> NDArray[np.bool_]:
        if not self.padding:
            return np.zeros(stored.shape, bool)
        # Signed padding is often written with an unsigned VR, so it is read as the pixels are.
        ends = self._interpret(np.array(self.padding, np.int32))
        return (ends.min() <= stored) & (stored <= ends.max())

    def _interpret(self, codes: NDArray[np.int32]) -> NDArray[np.int32]:
        sign = 1 << (self.stored - 1) if self.signed else 0
        return ((codes & ((1 << self.stored) - 1)) ^ sign) - sign


@dataclass(frozen=True)
class Frames:
    data: PixelData
    count: int
    rows: int
    columns: int
    depth: Depth
    photometric: str
    planar: int

    @classmethod
    def of(cls, file: File) -> Self:
        """Checks, without decoding, that the header's dimensions are within the limits and fit the pixel data."""
        header = file.header
        if file.pixel_data is None:
            raise UnusableError("the object has no pixel data")
        rows, columns, allocated = (int(number(header, keyword)) for keyword in ("Rows", "Columns", "BitsAllocated"))
        count, stored = int(number(header, "NumberOfFrames")) or 1, int(number(header, "BitsStored", allocated))
        if min(rows, columns, count, stored) < 1 or stored > allocated:
            raise UnusableError("the image's dimensions or bit depth are missing or impossible")
        limits.FRAME_PIXELS.check(rows * columns)
        limits.FRAMES.check(count)
        if padding := numbers(header, "PixelPaddingValue")[:1]:
            padding += numbers(header, "PixelPaddingRangeLimit")[:1]
        depth = Depth(allocated, stored, number(header, "PixelRepresentation") == 1, tuple(map(int, padding)))
        photometric = text(header, "PhotometricInterpretation") or "MONOCHROME2"
        frames = cls(
            file.pixel_data, count, rows, columns, depth, photometric, int(number(header, "PlanarConfiguration"))
        )
        if frames._native:
            needed, held = count * frames._bits / 8, frames.data.stop - frames.data.start
            # A surplus of a row or more would shear the image, but a whole spare frame or a little padding is harmless.
            if held < needed or (allocated > 1 and held - needed > max(needed / 100, 256) and held % (needed / count)):
                raise UnusableError("the pixel data's length does not fit the image's dimensions")
        return frames

    @property
    def colour(self) -> bool:
        return self.photometric in _COLOUR

    @property
    def unsupported(self) -> str:
        """Why these sound pixels cannot be read here, if so."""
        if self.data.syntax not in DECODERS:
            return "the image's compression is not supported: send it uncompressed or losslessly compressed"
        grey = self.photometric in ("MONOCHROME1", "MONOCHROME2")
        if self.depth.allocated not in ((1, 8, 16) if grey else (8,) if self.colour else ()):
            return "only grey images of up to 16 bits and 8-bit colour images are supported"
        return ""

    def read(self, indexes: Sequence[int]) -> Iterator[Codes]:
        """Decodes the frames at these ascending indexes. Colour comes as RGB."""
        if self.unsupported:
            raise UnusableError(self.unsupported)
        if self._native:
            data = self.data.view()
            yield from (self._native_frame(data, index) for index in indexes)
            return
        streams = self._streams(indexes)
        for index in indexes:
            if index not in streams:
                raise UnusableError("the pixel data is damaged: it holds fewer frames than its header says")
            if self.data.syntax != uid.RLELossless:
                shape = self.rows, self.columns, 3 if self.colour else 1
                check_codestream(streams[index], shape, self.depth.allocated)
            yield self._decode(streams[index])

    def _streams(self, indexes: Sequence[int]) -> dict[int, bytes]:
        """The compressed frames at these indexes, as far as they exist. A single one is found without the others."""
        with refusing_damage("the pixel data"), self.data.open() as file:
            if len(indexes) == 1 and self.count > 1:
                return {indexes[0]: encaps.get_frame(file, indexes[0], number_of_frames=self.count)}
            wanted, every = set(indexes), encaps.generate_frames(file, number_of_frames=self.count)
            return {index: stream for index, stream in enumerate(every) if index in wanted}

    @property
    def _native(self) -> bool:
        return DECODERS.get(self.data.syntax) == ""

    @property
    def _bits(self) -> int:
        samples = 2 if self.photometric == "YBR_FULL_422" else 3 if self.colour else 1
        return self.rows * self.columns * samples * self.depth.allocated

    def _native_frame(self, data: memoryview, index: int) -> Codes:
        start, skipped = divmod(index * self._bits, 8)
        frame = data[start : start + (skipped + self._bits + 7) // 8]
        if self.colour:
            return self._decode(bytes(frame))
        codes: NDArray[Any]
        if self.depth.allocated == 1:
            codes = np.unpackbits(np.frombuffer(frame, np.uint8), bitorder="little")[skipped : skipped + self._bits]
        else:
            order = ">" if self.data.syntax == uid.ExplicitVRBigEndian else "<"
            codes = np.frombuffer(frame, f"{order}u{self.depth.allocated // 8}")
        return codes.reshape(self.rows, self.columns)

    def _decode(self, frame: bytes) -> Codes:
        options: dict[str, Any] = {
            "decoding_plugin": DECODERS[self.data.syntax],
            "rows": self.rows,
            "columns": self.columns,
            "number_of_frames": 1,
            "samples_per_pixel": 3 if self.colour else 1,
            "planar_configuration": self.planar,
            "bits_allocated": self.depth.allocated,
            "bits_stored": self.depth.stored,
            "pixel_representation": int(self.depth.signed),
            "photometric_interpretation": self.photometric,
            "pixel_keyword": "PixelData",
        }
        if options["decoding_plugin"] == "gdcm":
            self._require_memory()  # GDCM ends the process where an allocation fails.
        try:
            with refusing_damage("the pixel data"):
                source = frame if self._native else encaps.encapsulate([frame])
                pixels, _ = get_decoder(self.data.syntax).as_array(source, **options)
        except UnusableError:
            self._require_memory()
            raise
        return pixels.astype(f"u{(self.depth.allocated + 7) // 8}", copy=False)

    def _require_memory(self) -> None:
        """Raises MemoryError unless a decoder has room for a frame. Decoders report a lack of it as they do damage."""
        np.empty(self.rows * self.columns * (3 if self.colour else 1) * _DECODER_BYTES, np.uint8)


def look_up(table: NDArray[Any], codes: Codes) -> NDArray[Any]:
    """`table[codes]`, a few times as fast as numpy does it. A code beyond the table takes its last entry."""
    import cv2  # Slow to import, and reading a header does not need it.

    size = 1 << 8 * codes.itemsize
    whole = table[:size] if len(table) >= size else np.pad(table, (0, size - len(table)), "edge")
    return cv2.LUT(codes.astype(codes.dtype.newbyteorder("="), copy=False), whole)
