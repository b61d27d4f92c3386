"""Trains the nodule network as an ensemble whose members each leave out one fold of the patients."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from likecase.cases import Patient
from likecase.errors import UnusableError
from likecase.kinds.engine import Engine
from likecase.kinds.nodules.features import prepare_nodule
from likecase.kinds.nodules.rows import NoduleRow
from likecase.kinds.nodules.tables import patch_of, slice_of
from likecase.nodules.descriptor import describe
from likecase.nodules.network import SIZE
from likecase.nodules.patches import Floats, trimmed
from likecase.nodules.version import CALIBRATION, WEIGHTS
from likecase.search.calibration import Trial, calibrate
from likecase.search.vote_records import write_shipped
from likecase.training.export import export
from likecase.training.fitting import fit
from likecase.training.nodules.model import Ensemble, Member
from likecase.training.nodules.samples import Example, Sampler

FOLDS = 5
LEARNING_RATE = 4e-3


def fold_of(patient: Patient) -> int:
    return zlib.crc32(patient.id.encode()) % FOLDS


def train(rows: Sequence[NoduleRow], out: Path, steps: int) -> Iterator[float]:
    """Writes the network and its calibration to `out`, and yields each step's loss on the way."""
    if len({fold_of(row.patient) for row in rows}) < FOLDS:
        raise UnusableError(f"training needs patients enough to fill {FOLDS} folds")
    examples = [
        Example(trimmed(patch_of(slice_of(row), row)), row.nodule.voting_rating or np.nan, row.nodule.traits)
        for row in rows
    ]
    members = []
    for fold in range(FOLDS):
        torch.manual_seed(fold)
        seen = [example for example, row in zip(examples, rows, strict=True) if fold_of(row.patient) != fold]
        members.append(Member())
        yield from fit(members[-1], Sampler(seen, np.random.default_rng(fold)).batch, steps, LEARNING_RATE)
    ship(members, rows, out)


def ship(members: Sequence[Member], rows: Sequence[NoduleRow], out: Path) -> None:
    """Writes the network, and the vote's calibration on each fold by the member that never saw that fold."""
    export(Ensemble(members), torch.ones(2, 2, SIZE, SIZE), {0: "count"}, out / WEIGHTS.name)
    trials = [trial for fold, member in enumerate(members) for trial in _unseen_trials(member, rows, fold, out)]
    if len({trial.truth for trial in trials}) < 2:
        raise UnusableError("the table has too few rated nodules to calibrate the vote")
    write_shipped(out / CALIBRATION.name, {"suspicious": calibrate(trials)})


def _unseen_trials(member: Member, rows: Sequence[NoduleRow], fold: int, scratch: Path) -> list[Trial]:
    alone = Ensemble([member]).eval()

    @torch.no_grad()
    def network(inputs: Floats) -> Floats:
        return np.asarray(alone(torch.from_numpy(inputs)))

    known, asked = [], []
    for row in rows:
        patch = patch_of(slice_of(row), row)
        described = describe(patch, network)
        if fold_of(row.patient) == fold:
            asked.append((row.nodule, described))
        else:
            known.append(prepare_nodule(row.nodule, row.id, patch, described))
    with TemporaryDirectory(dir=scratch) as folder:
        index = Engine(Path(folder) / "library").nodules
        index.update(known)
        with index.transaction() as cases:
            return list(filter(None, (index.trial(cases, nodule, described) for nodule, described in asked)))
