"""Describing regions and proposing them, beside an earlier release."""

import os
import pickle
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import Bench, Cost, Row
from likecase.dicom.pixels import read_picture
from likecase.kinds.mammography.labelled import read_labelled

REPOSITORY = Path(__file__).parents[1]
RELEASE_COMMIT = "668ac33"
"""Release 0.1.0."""
IMAGES, ROUNDS = 12, 3

_TIMING = """
import pickle, statistics, sys, time
from likecase.cases import Box, Image
from likecase.mammo import encoder, sift
from likecase.mammo.patches import Mammogram
from likecase.mammo.proposals import propose

def timed(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start

def describe(patch):
    return encoder.encode([patch]), sift.describe(patch, "dense")

masses = [(Image(pixels, spacing), Box(*box)) for pixels, spacing, box in pickle.load(sys.stdin.buffer)]
patches = [Mammogram(image).patch(box) for image, box in masses]
propose(Mammogram(masses[0][0]))
print(statistics.median(timed(describe, patch) for patch in patches * 3))
print(statistics.mean(timed(propose, Mammogram(image)) for image, _ in masses))
"""
"""It uses only names that both releases have."""


def run(bench: Bench) -> Iterator[Row]:
    rows = [row for row in read_labelled(bench.data / "mammo/queries.csv") if row.label == "mass"]
    images = ((read_picture(row.image, row.spacing), row.box) for row in rows[:: len(rows) // IMAGES][:IMAGES])
    masses = pickle.dumps([(one.pixels, one.spacing, (box.x, box.y, box.width, box.height)) for one, box in images])
    with TemporaryDirectory(dir=bench.work) as scratch:
        checkouts = REPOSITORY, bench.earlier or _extract_release(Path(scratch))
        rounds = [[_timings(checkout, masses) for checkout in checkouts] for _ in range(ROUNDS)]
    for place, work in enumerate(("Describe a region", "Propose regions in one view")):
        ours, theirs = (Cost(statistics.median(one[side][place] for one in rounds)) for side in (0, 1))
        yield Row(work, ours, "the earlier release" if bench.earlier else "release 0.1.0", theirs, "processor time")


def _extract_release(folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", REPOSITORY, "archive", RELEASE_COMMIT, "node"], capture_output=True)
    if archive.returncode:
        raise SystemExit("this checkout lacks the history of release 0.1.0: name a copy of it with --earlier")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def _timings(checkout: Path, masses: bytes) -> list[float]:
    """The seconds that a checkout's code takes to describe a region, and to propose regions in an image."""
    environment = {**os.environ, "PYTHONPATH": str(checkout / "node")}
    printed = subprocess.check_output([sys.executable, "-c", _TIMING], input=masses, env=environment)
    return list(map(float, printed.split()))
