"""How many clean pictures the lettering guard withholds, and how much seeded text escapes it.

python -m benchmarks.lettering DATA FONT... [--half 0|1] [--escapes FOLDER]
"""

import csv
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import typer

from likecase.cases import Box, Image
from likecase.chest.lungs import find_lungs, windowed
from likecase.chest.pictures import chest_of, picture
from likecase.dicom.pixels import read_picture
from likecase.dicom.reading.slices import read_ct_slice
from likecase.dicom.reading.volumes import read_volume
from likecase.kinds.mammography import features
from likecase.kinds.nodules.index import PICTURE_SIZE
from likecase.lettering.detector import Grey, bears_lettering
from likecase.mammo.patches import Mammogram
from likecase.nodules import patches as nodule_patches
from likecase.training import lettering_samples as samples

MOST_PICTURES = 150
TRACE = 9
NODULE_FIELD_MM = 50

Source = tuple[Grey, Box, tuple[float, float], Callable[[Grey], Grey]]
"""An image, where to write on it, the least and greatest height of letters, and how the library's picture is made."""


def rows(table: Path, half: int) -> list[dict[str, str]]:
    with table.open(newline="") as file:
        found = [row for row in csv.DictReader(file) if zlib.crc32(row["patient"].encode()) % 2 == half]
    return found[:: -(-len(found) // MOST_PICTURES)]


def box_of(row: dict[str, str]) -> Box:
    return Box(*(float(row[name]) for name in ("x", "y", "width", "height")))


def regions(table: Path, half: int) -> Iterator[Source]:
    for row in rows(table, half):
        spacing = float(row["mm_per_px_x"]), float(row["mm_per_px_y"])
        box = box_of(row)

        def patch(pixels: Grey, spacing: tuple[float, float] = spacing, box: Box = box) -> Grey:
            return features.picture(
                features.unpack_patch(features.pack_patch(Mammogram(Image(pixels, spacing)).patch(box)))
            )

        yield read_picture(table.parent / row["image"]).pixels, box, (7, 30), patch


def nodules(table: Path, half: int) -> Iterator[Source]:
    for row in rows(table, half):
        ct, box = read_ct_slice(table.parent / row["image"]), box_of(row)

        def enlarged(grey: Grey, spacing: tuple[float, float] = ct.spacing, box: Box = box) -> Grey:
            low, high = nodule_patches.LUNG_WINDOW
            patch = nodule_patches.cut((grey * ((high - low) / 255) + low).astype(np.int16), spacing, box)
            return nodule_patches.picture(patch, NODULE_FIELD_MM, PICTURE_SIZE)

        yield nodule_patches.in_lung_window(ct.hounsfield), box, (7, 14), enlarged


def slices(greys: Iterator[Grey]) -> Iterator[Source]:
    for grey in greys:
        if lungs := find_lungs(grey):
            y, x = np.argwhere(lungs.whole)[lungs.whole.sum() // 2] * len(grey) / len(lungs.whole)
            side = max(grey.shape)
            box = Box(x - side / 8, y - side / 8, side / 4, side / 4)
            yield (
                grey,
                box,
                (max(7, side / 44), side / 16),
                lambda pixels, lungs=lungs: picture(pixels, chest_of(lungs)),
            )


def remains(marked: Grey, clean: Grey, traced: Grey) -> bool:
    """Whether strokes still stand out from the gaps between them in three squares of 16 pixels, or a few letters.

    `traced` is the clean picture with the same line in ink too faint to be removed, which shows where the strokes lie.
    """
    trace, change = cv2.absdiff(traced, clean), marked.astype(np.float32) - clean
    strokes = trace > TRACE / 2
    gaps = (cv2.dilate(strokes.view(np.uint8), np.ones((7, 7), np.uint8)) > 0) & (trace < TRACE / 3)
    squares = (np.s_[y : y + 16, x : x + 16] for y in range(0, len(clean), 16) for x in range(0, clean.shape[1], 16))
    contrasts = [
        abs(np.median(change[at][strokes[at]]) - np.median(change[at][gaps[at]]))
        for at in squares
        if min(strokes[at].sum(), gaps[at].sum()) > 15
    ]
    return sum(contrast > 12 for contrast in contrasts) >= 3


def seeded(rng: np.random.Generator, source: Source, fonts: list[Path]) -> tuple[Grey, Grey]:
    """The library's picture of an image that bears a legible line as long as a name, and that with only its trace."""
    pixels, box, heights, shown = source
    plain = pixels.astype(np.float32)
    while True:
        line, height = samples.line_of_text(rng, fonts), np.exp(rng.uniform(*np.log(heights)))
        centre = (box.centre + rng.uniform(-0.5, 0.5, 2) * (box.width, box.height)).tolist()
        if line.shape[1] > 4 * len(line):
            cover = samples.ink(rng, line, height, centre, pixels.shape)
            if samples.is_legible(plain, marked := samples.written(rng, plain, cover), cover):
                traced = plain + cover * np.where(plain < 255 - TRACE, TRACE, -TRACE)
                return shown(marked.round().astype(np.uint8)), shown(traced.round().astype(np.uint8))


def main(data: Path, fonts: list[Path], half: int = 1, escapes: Path | None = None) -> None:
    figures = (
        read_picture(data / "chest-slices" / row["image"]).pixels for row in rows(data / "chest-slices/exams.csv", half)
    )
    series = sorted((data / "ct-series").iterdir())[half::2]
    scans = (windowed(one) for folder in series for one in read_volume(list(folder.iterdir())).voxels)
    sources = {
        "mammo": regions(data / "mammo/queries.csv", half),
        "mammo-digital": regions(data / "mammo-digital/queries.csv", half),
        "nodules": nodules(data / "nodules/queries.csv", half),
        "chest-slices": slices(figures),
        "ct-series": slices(scans),
    }
    typer.echo(
        "| Images | Pictures | Clean, withheld | Seeded: withheld | removed | escaped |\n|---|---|---|---|---|---|"
    )
    for name, images in sources.items():
        rng, counts = np.random.default_rng(half), np.zeros(5, int)
        for source in images:
            (one, traced), clean = seeded(rng, source, fonts), source[3](source[0])
            withheld = bears_lettering(one)
            escaped = not withheld and remains(one, clean, traced)
            counts += 1, bears_lettering(clean), withheld, not (withheld or escaped), escaped
            if escaped and escapes:
                cv2.imwrite(str(escapes / f"{name}-{counts[0]}.png"), one)
        typer.echo(f"| {name} | {' | '.join(map(str, counts))} |")


if __name__ == "__main__":
    typer.run(main)
