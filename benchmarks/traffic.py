"""DICOM files made from real images, and the servers that they are sent to."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, dcmread

from benchmarks.measuring import Bench, timed
from likecase.cases import Box, Image, Patient
from likecase.demo import objects
from likecase.dicom.pixels import read_picture
from likecase.kinds.mammography.labelled import read_labelled
from tests.support.node import saved
from tests.support.peers import storescu

ROWS, COLUMNS = 4096, 3328


def program(name: str) -> str:
    """The system's own, since pynetdicom installs programs with DCMTK's names."""
    if found := shutil.which(name, path="/usr/bin:/usr/sbin:/usr/local/bin"):
        return found
    raise SystemExit(f"{name} is not installed")


def new_study() -> objects.Study:
    return objects.Study(Patient(objects.new_uid()[-12:]))


def ct_slices(bench: Bench, count: int, folder: Path) -> list[Path]:
    """A real series, uncompressed and stretched to `count` slices, as a new patient's."""
    cache = bench.work / "ct"
    if not cache.exists():
        series = [dcmread(path) for path in (bench.data / "ct-series/LIDC-IDRI-0001").glob("ct-*")]
        cache.mkdir()
        for place, dataset in enumerate(sorted(series, key=lambda one: -one.ImagePositionPatient[2])):
            dataset.decompress()
            dataset.save_as(cache / f"{place:03}.dcm")
    real, study, series_uid, slices = sorted(cache.iterdir()), new_study(), objects.new_uid(), []
    for place in range(count):
        dataset = dcmread(real[place * len(real) // count])
        dataset.PatientID, dataset.StudyInstanceUID, dataset.SeriesInstanceUID = study.patient.id, study.uid, series_uid
        dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = objects.new_uid()
        dataset.ImagePositionPatient[2] = round(-place * 330 / count, 3)
        slices.append(dataset)
    return saved(folder, slices)


def mammograms(bench: Bench, count: int) -> list[tuple[Dataset, Box]]:
    """Real mammograms enlarged to 27 MB, four to a study, each with its mass."""
    masses = [row for row in read_labelled(bench.data / "mammo/queries.csv") if row.label == "mass"]
    made, study = [], new_study()
    for place, row in enumerate(masses[:count]):
        image, study = read_picture(row.image, row.spacing), study if place % 4 else new_study()
        assert image.spacing
        across, down = COLUMNS / image.pixels.shape[1], ROWS / image.pixels.shape[0]
        pixels = np.asarray(cv2.resize(image.pixels, (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC), np.uint8)
        large = Image(pixels, (image.spacing[0] / across, image.spacing[1] / down))
        box = Box(row.box.x * across, row.box.y * down, row.box.width * across, row.box.height * down)
        made.append((objects.mammogram(study, large, "LR"[place % 2], ("CC", "MLO")[place // 2 % 2]), box))
    return made


def time_sending(port: int, title: str, paths: Sequence[Path], senders: int = 1, pdu: int = 131_072) -> float:
    def send(share: Sequence[Path]) -> None:
        done = storescu(program, port, "-pdu", pdu, "--max-send-pdu", pdu, *share, called=title)
        assert done.returncode == 0, done.stderr

    os.sync()
    with ThreadPoolExecutor(senders) as pool:
        return timed(lambda: list(pool.map(send, [paths[first::senders] for first in range(senders)])))
