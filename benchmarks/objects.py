"""Writing presentation states and CAD SRs, and answering a drawing on a small and a large tomosynthesis volume."""

import statistics
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import astuple, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import highdicom as hd
import numpy as np
from pydicom import Dataset, dcmread
from pydicom.pixels import apply_voi_lut, pixel_array

from benchmarks.asking import running_site
from benchmarks.libraries import real_library
from benchmarks.measuring import Bench, Cost, Row, median_time, peak_memory, timed
from benchmarks.traffic import mammograms, new_study, program
from likecase import phrasing
from likecase.cases import Answer, Box, Image
from likecase.demo import objects
from likecase.dicom.pixels import read_image, read_picture
from likecase.dicom.writing.answers import write_answer
from likecase.dicom.writing.encoding import encode
from likecase.kinds.mammography.labelled import read_labelled
from tests.support import tomosynthesis
from tests.support.answers import region
from tests.support.node import COMMAND, await_idle, encoded, saved
from tests.support.peers import storescu

ROWS, COLUMNS = 2457, 1996
SLICES = (10, 110)


def run(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=bench.work) as scratch:
        yield from _writing(bench, Path(scratch))
        yield from _volumes(bench, Path(scratch))


def _writing(bench: Bench, folder: Path) -> Iterator[Row]:
    """Each object from the images' files to its bytes, for a study with a mark on each of its four views."""
    made = mammograms(bench, 4)
    paths = saved(folder / "views", [image for image, _ in made])
    results = tuple(region(image, box=box) for image, box in made)
    answer = Answer(kind="regions", results=results, examined={one.image_uid: True for one in results})

    def ours(role: str) -> Cost:
        def write(seed: str) -> list[bytes]:
            return list(map(encode, write_answer(answer, phrasing.wordings(), paths, uid_seed=seed, choices=[[role]])))

        return Cost(median_time(write, "abcdefghi"))

    theirs = Cost(median_time(lambda _: _by_highdicom(paths, [box for _, box in made]), range(9)))
    yield Row("Write the presentation state of four views", ours("presentation-state"), "highdicom", theirs)
    yield Row("Write their CAD SR", ours("cad"))


def _by_highdicom(paths: list[Path], boxes: list[Box]) -> list[bytes]:
    """One presentation state for each image, since highdicom takes only images of one series together."""
    layer, written = hd.pr.GraphicLayer("MARKS", 1), []
    for path, box in zip(paths, boxes, strict=True):
        image = dcmread(path, stop_before_pixels=True)
        outline = hd.pr.GraphicObject("POLYLINE", np.array(box.outline), "PIXEL")
        words = hd.pr.TextObject("Mass vote 82%", "PIXEL", anchor_point=box.centre)
        state = hd.pr.GrayscaleSoftcopyPresentationState(
            *([image], objects.new_uid(), 1, objects.new_uid(), 1, "Maker", "Model", "1", "1", "MARKS"),
            graphic_annotations=[
                hd.pr.GraphicAnnotation([image], layer, graphic_objects=[outline], text_objects=[words])
            ],
            graphic_layers=[layer],
        )
        written.append(encoded(state))
    return written


def _volumes(bench: Bench, folder: Path) -> Iterator[Row]:
    image, box = real_slice(bench)
    with running_site(real_library(bench, folder / "home"), quiet_seconds=0.5) as site:
        for count in (max(bench.sized(slices), 2) for slices in SLICES):
            path, frame = kept_volume(bench, image, count), count - 1
            header, name = dcmread(path, stop_before_pixels=True), f"{count} slices, {path.stat().st_size / 1e6:.0f} MB"
            yield _reading(path, header, frame, name)

            with peak_memory(site.pid) as memory:
                receiving = timed(send_volume, site.home.settings.node.port, path)
                await_idle(site.home)
                shifted = (replace(box, x=box.x + shift) for shift in range(5))
                drawn = saved(folder / "drawn", [tomosynthesis.drawing_on(header, frame + 1, one) for one in shifted])
                seconds = statistics.median(site.ask([one], settled=False).from_start for one in drawn)
            note = f"receiving it took {receiving:.1f} s"
            yield Row(f"Answer a drawing on that volume, {name}", Cost(seconds, memory.megabytes), note=note)

            table, cells = folder / "regions.csv", ",".join(map(str, astuple(box)))
            table.write_text(f"id,patient,image,x,y,width,height,frame\nR,P,{path},{cells},{frame + 1}\n")
            command = [*COMMAND, "--home", str(site.home.path), "ask", "regions", str(table)]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as asking, peak_memory(asking.pid) as memory:
                seconds = timed(asking.wait)
            assert asking.returncode == 0
            yield Row(f"The same by `ask regions`, {name}", Cost(seconds, memory.megabytes))


def send_volume(port: int, volume: Path) -> None:
    # The class is not among those that storescu proposes by default.
    done = storescu(program, port, "--required", "--max-send-pdu", 131_072, volume, called="LIKECASE")
    assert done.returncode == 0, done.stderr


def _reading(path: Path, header: Dataset, frame: int, name: str) -> Row:
    window = header.PerFrameFunctionalGroupsSequence[frame].FrameVOILUTSequence[0]
    window.update({key: header.get(key) for key in ("PhotometricInterpretation", "BitsStored", "PixelRepresentation")})
    ours = median_time(lambda _: read_image(path, frame), range(5))
    theirs = median_time(lambda _: apply_voi_lut(pixel_array(path, index=frame), window), range(5))
    return Row(f"Read and window a volume's last slice, {name}", Cost(ours), "pydicom, by index", Cost(theirs))


def real_slice(bench: Bench) -> tuple[Image, Box]:
    """A real mammogram at the size of a slice, and its mass."""
    row = next(row for row in read_labelled(bench.data / "mammo/queries.csv") if row.label == "mass")
    image = read_picture(row.image, row.spacing)
    assert image.spacing
    across, down = COLUMNS / image.pixels.shape[1], ROWS / image.pixels.shape[0]
    pixels = np.asarray(cv2.resize(image.pixels, (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC), np.uint8)
    box = Box(row.box.x * across, row.box.y * down, row.box.width * across, row.box.height * down)
    return Image(pixels, (image.spacing[0] / across, image.spacing[1] / down)), box


def kept_volume(bench: Bench, image: Image, count: int) -> Path:
    """An uncompressed volume that has this image in every slice. It is written slice by slice, and kept."""
    path = bench.work / f"volume-{count}.dcm"
    if not path.exists():
        header = tomosynthesis.volume(new_study(), [replace(image, pixels=image.pixels[:2, :2])] * count)
        header.Rows, header.Columns = ROWS, COLUMNS
        del header.PixelData
        with path.with_suffix(".part").open("wb") as file:
            file.write(encoded(header) + struct.pack("<HH2sHL", 0x7FE0, 0x10, b"OW", 0, 2 * ROWS * COLUMNS * count))
            file.writelines(tomosynthesis.stored_values(image, place).tobytes() for place in range(count))
        path.with_suffix(".part").rename(path)
    return path
