"""Lung nodules to test with: phantoms as DICOM objects, and as tables."""

import csv
from functools import cache

from likecase.cases import Volume
from likecase.demo import nodules, objects
from likecase.kinds.nodules.kind import LungNodules
from likecase.operations.importing import import_cases
from tests.support.node import saved, study

phantom = cache(nodules.nodule)


def scan(of, seed=0, *, suspicious=True):
    """A phantom, and its three slices in the study `of`."""
    made = phantom(seed, suspicious)
    return made, objects.ct_series(of, made.volume)


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def row(folder, seed, *, suspicious, **more):
    """A table row for a phantom of the patient N<seed>, whose slice is saved in `folder`."""
    made = phantom(seed, suspicious)
    (path,) = saved(folder, objects.ct_series(study(f"N{seed}"), Volume(made.volume.voxels[1:2], made.volume.spacing)))
    return {"id": f"n{seed}", "patient": f"N{seed}", "image": path, **vars(made.box), **more}


def rated_rows(folder, count=24):
    """Every other one is large, spiculated and rated suspicious."""
    traits = [{"rating": 4.5, "margins": "spiculated"}, {"rating": 1.5, "margins": "smooth"}]
    return [
        row(folder, seed, suspicious=seed % 2 == 0, attenuation="solid", **traits[seed % 2]) for seed in range(count)
    ]


def import_nodules(home, table):
    kind = LungNodules()
    return import_cases(home.learner(), home.inbox, kind, kind.tables().read_cases(table))
