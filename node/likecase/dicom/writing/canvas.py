"""Text and pictures on a grey sheet."""

import importlib.util
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont


class Style(NamedTuple):
    size: int
    grey: int
    bold: bool = False

    @property
    def line_height(self) -> int:
        return round(self.size * 1.36)


class Canvas:
    """A black strip to draw on. All lengths, those of letters too, are multiplied by `zoom`."""

    def __init__(self, width: int, height: int, zoom: float = 1) -> None:
        self._zoom = zoom
        self._sheet = Image.new("L", self._zoomed(width, height))

    @property
    def pixels(self) -> NDArray[np.uint8]:
        return np.asarray(self._sheet)

    def _zoomed(self, x: float, y: float) -> tuple[int, int]:
        return round(x * self._zoom), round(y * self._zoom)

    def fill(self, x: int, y: int, width: int, height: int, grey: int) -> None:
        self._sheet.paste(grey, (*self._zoomed(x, y), *self._zoomed(x + width, y + height)))

    def picture(self, x: int, y: int, side: int, pixels: NDArray[np.uint8], magnification: float = 1) -> None:
        """Paste a picture into a square. Magnified, it is cut to the square; reduced, it has a black border."""
        square = self._zoomed(side, side)[0]
        whole = max(round(square * min(magnification, 8)), 1)
        scale = whole / max(pixels.shape)
        height, width = (max(round(length * scale), 1) for length in pixels.shape)
        left, top = (width - square) // 2, (height - square) // 2
        interpolation = cv2.INTER_CUBIC if scale > 0.75 else cv2.INTER_AREA
        scaled = Image.fromarray(cv2.resize(pixels, (width, height), interpolation=interpolation))
        self._sheet.paste(scaled.crop((left, top, left + square, top + square)), self._zoomed(x, y))

    def text(self, x: int, y: int, line: str, style: Style) -> None:
        for word in line.split(" "):
            self._sheet.paste(style.grey, self._zoomed(x, y), _word(word, round(style.size * self._zoom), style.bold))
            x += text_width(f"{word} ", style)

    def lines(self, x: int, y: int, lines: list[str], style: Style) -> None:
        for row, line in enumerate(lines):
            self.text(x, y + row * style.line_height, line, style)


def text_width(line: str, style: Style) -> int:
    widths = [_word(word, style.size, style.bold).width - _OVERHANG for word in line.split(" ")]
    return sum(widths) + (len(widths) - 1) * round(style.size / 3)


def wrap(text: str, style: Style, width: int, most: int) -> list[str]:
    """At most `most` lines that fit the width. An ellipsis marks what was cut."""
    lines: list[str] = []
    for word in text.split():
        if lines and (text_width(f"{lines[-1]} {word}", style) <= width or len(lines) == most):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [_shortened(line, style, width) for line in lines]


def _shortened(line: str, style: Style, width: int) -> str:
    if text_width(line, style) <= width:
        return line
    line = line[: 4 * width // style.size]
    while line and text_width(f"{line}…", style) > width:
        line = line.rpartition(" ")[0] or line[:-1]
    return f"{line}…"


_OVERHANG = 2


@lru_cache(maxsize=4096)
def _word(word: str, size: int, bold: bool) -> Image.Image:
    """Rendering is the slow part, and answers repeat their words."""
    font, word = _font(size, bold), word[:200]
    mask = Image.new("L", (round(font.getlength(word)) + _OVERHANG, round(size * 1.36)))
    ImageDraw.Draw(mask).text((0, 0), word, 255, font)
    return mask


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    # matplotlib ships DejaVu, but takes half a second to import.
    spec = importlib.util.find_spec("matplotlib")
    assert spec and spec.origin
    file = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / f"DejaVuSans{'-Bold' if bold else ''}.ttf"
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)
