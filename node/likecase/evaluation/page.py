"""An evaluation's results as one HTML file that needs no other, and as JSON."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import cv2
import jinja2
import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from likecase.errors import StorageError


@dataclass(frozen=True)
class Table:
    """Floats are shown to three places, and anything else as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str

    @property
    def address(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    pictures: Sequence[Sequence[Picture]] = ()
    """Rows of pictures: plots side by side, or a query and its matches."""


def picture(pixels: NDArray[np.uint8], caption: str) -> Picture:
    return Picture(cv2.imencode(".png", pixels)[1].tobytes(), caption)


def plot(
    caption: str, x_label: str, y_label: str, curves: Mapping[str, tuple[ArrayLike, ArrayLike]], diagonal: bool = False
) -> Picture:
    """Named curves, each as its x and y values."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.4, 4), layout="constrained")
    axes = figure.subplots()
    if diagonal:
        axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
    for name, (x, y) in curves.items():
        axes.plot(x, y, label=name, marker="o" if np.size(x) <= 12 else "")
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(color="0.92")
    axes.legend(fontsize="small")
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90)
    return Picture(png.getvalue(), caption)


def write_page(folder: Path, name: str, title: str, sections: Sequence[Section], figures: object) -> Path:
    """Writes `name`.html, and `figures` (dataclasses, dicts, lists; NaN as null) to `name`.json. Returns the first."""
    source = files("likecase.evaluation").joinpath("page.html").read_text("utf-8")
    html = jinja2.Environment(autoescape=True).from_string(source).render(title=title, sections=sections)
    encoded = msgspec.json.encode(figures, enc_hook=lambda array: array.tolist())
    page = folder / f"{name}.html"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        page.write_text(html, "utf-8")
        page.with_suffix(".json").write_bytes(msgspec.json.format(encoded))
    except OSError as error:
        raise StorageError(f"cannot write the results to {folder}: {error.strerror}") from None
    return page
