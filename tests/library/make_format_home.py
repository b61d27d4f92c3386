"""Writes the home that test_format.py opens: `python -m tests.library.make_format_home`.

Run it once for each format version, before that is released, and keep the earlier archives.
"""

import tarfile
import tempfile
from itertools import islice
from pathlib import Path

from likecase.cases import Merge, Patient
from likecase.demo import objects, phantoms, scenario
from likecase.library.migrations import FORMAT_VERSION
from likecase.operations.backup import back_up
from likecase.pipeline import retention
from likecase.storage import identities
from tests.faults.rig import drawn, phantom, quiet_home
from tests.support.node import ask, receive, study, teach, work

FINDINGS = list(phantoms.REPORTED)[:2]


def fill(home):
    """Six regions, two exams and a nodule, trained; a merge; an undelivered answer; and objects still in the inbox."""
    home.clock.advance(-3600)  # Each step below lets minutes pass, and no wait may end in the future.
    studies = [study(f"P{seed}") for seed in range(5)]
    for seed, hers in enumerate(studies[:3]):
        image, mass = drawn(hers, seed)
        report = objects.report(hers, "There is an oval mass in the left breast. BI-RADS 4.")
        teach(home, image, mass, objects.drawing(image, phantom(seed).normals[:1], "normal"), report)
    for hers, finding in zip(studies[3:], FINDINGS, strict=True):
        volume, text = phantoms.chest(0, finding)
        teach(home, *objects.ct_series(hers, volume), objects.report(hers, text))
    teach(home, *next(islice(scenario.phantom_studies(), scenario.MAMMOGRAMS + scenario.CHESTS, None)))
    identities.merge(home.database, Merge(Patient("P0"), Patient("MERGED")))
    work(home)
    for index in home.engine.indexes.values():
        index.train()
    home.database.run("DELETE FROM jobs WHERE kind = 'train'")
    for hers in studies[1:]:
        retention.release_study(home.database, hers.uid)
    ask(home, objects.report(study("ASKER"), "An oval mass."))
    receive(home, drawn(study("WAITING"), 3))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(home := quiet_home(Path(scratch) / "home"))
        back_up(home.database, home.store, Path(scratch) / "copy")
        with tarfile.open(Path(__file__).with_name(f"format-{FORMAT_VERSION}.tar.xz"), "w:xz") as archive:
            archive.add(Path(scratch) / "copy", "home", filter=anonymous)
