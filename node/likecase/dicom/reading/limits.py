"""The most that one object may hold. Each limit sits well above real use."""

from dataclasses import dataclass

from likecase.errors import UnusableError


@dataclass(frozen=True)
class Limit:
    most: int
    what: str

    def check(self, amount: float) -> None:
        if amount > self.most:
            raise self.passed()

    def passed(self) -> UnusableError:
        return UnusableError(f"the input is past the limit of {self.most:,} {self.what}")


NESTING = Limit(32, "nested sequences")
ELEMENTS = Limit(500_000, "attributes and items")
HEADER_BYTES = Limit(64_000_000, "bytes besides pixel data")
INFLATED_BYTES = Limit(256_000_000, "bytes after inflating")
FRAME_PIXELS = Limit(100_000_000, "pixels in a frame")
FRAMES = Limit(20_000, "frames")
VOXELS = Limit(1_200_000_000, "voxels in a volume or segmentation")
DRAWINGS = Limit(1_000, "drawings")
SEGMENT_PATCHES = Limit(10_000, "patches of one segment, over all its frames")
COORDINATE = Limit(1_000_000, "pixels between a drawing and the image's corner")
LABEL_CHARACTERS = Limit(10_240, "characters in a drawing's label")
REPORT_CHARACTERS = Limit(200_000, "characters in a report")
PDF_PAGES = Limit(100, "pages in a PDF")
PDF_CONTENT_BYTES = Limit(4_000_000, "bytes of page content in a PDF")
