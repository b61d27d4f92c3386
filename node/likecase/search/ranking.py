"""From scores to a list of neighbours, under the rule that a patient never votes on herself and votes only once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Patient, Result
from likecase.library.records import C, Neighbour, Record
from likecase.library.segments import Floats
from likecase.library.transaction import CaseTransaction
from likecase.search import public
from likecase.search.voting import SMOOTHING_NEIGHBOURS, ClassCounts


@dataclass(frozen=True)
class Found:
    """A result that is fit for the asker's record, and for staff the IDs of the cases behind its matches."""

    result: Result
    case_ids: tuple[str, ...]
    generation: int
    notes: tuple[str, ...] = ()
    extras: Mapping[str, Any] = field(default_factory=dict)
    """The kind's own keys of the JSON."""

    def as_json(self) -> dict[str, Any]:
        """The result as `likecase ask --json` prints it."""
        vote = self.result.vote
        tallies = {tally.term: round(tally.vote, 4) for tally in vote.tallies if not tally.voters}
        records = {tally.term: asdict(tally.precedent) for tally in vote.tallies if tally.precedent}
        similar = [
            {"id": case_id, "score": round(match.score, 4), "reference": match.reference}
            for case_id, match in zip(self.case_ids, self.result.matches, strict=True)
        ]
        remarks = {
            "records": records,
            "abstention": vote.abstention,
            "withheld": dict(vote.withheld),
            "notes": self.notes,
        }
        given = {"vote": tallies if vote.voters else None, **self.extras, "similar": similar}
        return given | {key: value for key, value in remarks.items() if value}


def best_first(
    cases: CaseTransaction[C], numbers: NDArray[np.integer], scores: Floats
) -> Iterator[tuple[Record[C], float]]:
    """The cases by falling score, sorted only as far as they are read."""
    for band in _bands(scores, -np.inf):
        band = band[np.lexsort((numbers[band], -scores[band]))]
        yield from zip(map(cases.record, numbers[band].tolist()), scores[band].tolist(), strict=True)


def matching(cases: CaseTransaction[C], scores: Floats) -> Iterator[tuple[Record[C], float]]:
    """The cases with a score above 0, by falling score. `scores` has one for every case number."""
    for band in _bands(scores, 0):
        band = band[np.argsort(-scores[band], kind="stable")]
        yield from zip(map(cases.record, band.tolist()), scores[band].tolist(), strict=True)


def _bands(scores: Floats, least: float) -> Iterator[NDArray[np.intp]]:
    """The places of the scores above `least`, in ever larger bands from the top. A sample tells where to cut."""
    ceiling, size = np.float32(np.inf), 128
    while ceiling > least:
        step = max(1, min(size // 2, len(scores) // 4096))
        sample, place = scores[::step], size // step
        floor = np.float32(max(np.partition(sample, -place)[-place] if place < len(sample) else least, least))
        band = np.flatnonzero(scores > floor)
        yield band[scores[band] <= ceiling]
        ceiling, size = floor, size * 8


def one_for_each_patient(ranked: Iterable[tuple[Record[C], float]], asker: Sequence[Patient]) -> Iterator[Neighbour[C]]:
    """Each patient's best case. `asker` is every identity of the asker's patient, whose cases are left out."""
    seen: dict[str, list[Patient]] = defaultdict(list)
    for identity in asker:
        seen[identity.id].append(identity)
    rank = 0
    for record, score in ranked:
        patient = record.case.patient
        namesakes = seen[patient.id]
        if not (namesakes and any(map(patient.may_be, namesakes))):
            namesakes.append(patient)
            rank += 1
            yield Neighbour(record, min(max(score, 0.0), 1.0), rank)


def consulted(
    ranked: Iterable[tuple[Record[C], float]], asker: Sequence[Patient], counts: ClassCounts, listed: int = 0
) -> list[Neighbour[C]]:
    """The neighbours that a vote between these classes consults, and at least `listed` of them if there are as many."""
    ranked = public.in_use(ranked, counts.public_share)
    return list(islice(one_for_each_patient(ranked, asker), max(listed, counts.voters + SMOOTHING_NEIGHBOURS)))


def own_cases(cases: CaseTransaction[C], asker: Sequence[Patient]) -> list[Record[Any]]:
    """The cases of the asker's own patient."""
    stored = (
        record for patient_id in {identity.id for identity in asker} for record in cases.by_patient_id(patient_id)
    )
    return [record for record in stored if any(record.case.patient.may_be(identity) for identity in asker)]
