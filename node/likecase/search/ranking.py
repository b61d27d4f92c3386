"""From scores to a list of neighbours, under the rule that a patient never votes on herself and votes only once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from likecase.cases import Patient, Result
from likecase.library import selection
from likecase.library.records import C, Neighbour, Record
from likecase.library.segments import Floats, Numbers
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


Best = Callable[[int], tuple[Numbers, Floats]]
"""Gives the numbers and scores of so many of the best cases, in order, or of all if there are fewer."""


def in_order(cases: CaseTransaction[C], best: Best, expected: int) -> Iterator[tuple[Record[C], float]]:
    """The cases by falling score. `best` is asked for the `expected` number, and for ever more if they are read."""
    done, count = 0, expected
    while True:
        numbers, scores = best(count)
        yield from zip(map(cases.record, numbers[done:].tolist()), scores[done:].tolist(), strict=True)
        if len(numbers) < count:
            return
        done, count = count, 8 * count


def best_first(
    cases: CaseTransaction[C], numbers: Numbers, scores: Floats, expected: int = 160
) -> Iterator[tuple[Record[C], float]]:
    """The cases by falling score, sorted only as far as they are read."""
    return in_order(cases, partial(selection.best, numbers, scores), expected)


def matching(cases: CaseTransaction[C], scores: Floats, expected: int = 160) -> Iterator[tuple[Record[C], float]]:
    """The cases with a score above 0, by falling score. `scores` has one for every case number."""

    def best(count: int) -> tuple[Numbers, Floats]:
        numbers, found = selection.best(selection.BY_PLACE, scores, count)
        return numbers[found > 0], found[found > 0]

    return in_order(cases, best, expected)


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
