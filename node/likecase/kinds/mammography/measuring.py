"""Tries the votes on the library's own regions, each without its patient.

Nothing that a node fits for regions learns from labels, so leaving her out of the search is enough. The shipped
networks did learn from labels, and the patients that they were trained on are marked as seen.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from likecase.cases import ImageType, Region, Vote
from likecase.kinds.mammography import lesions
from likecase.kinds.mammography.records import type_of_lesion
from likecase.kinds.mammography.voting import outcome_of
from likecase.library.generations import Generation
from likecase.library.records import Record
from likecase.library.segments import Floats
from likecase.library.transaction import CaseTransaction
from likecase.mammo.training_set import seen_in_training
from likecase.search.calibration import Trial
from likecase.search.prepared import Progress
from likecase.search.sampling import by_patient

MOST_TRIALS = 2000
ENOUGH_WITH_SEEN = 600
"""Seen patients can only show that a vote has no skill at all, and this many trials are enough for that."""
MOST_OF_A_PATIENT = 24

_Hers = list[Record[Region]]


def mass_trials(
    cases: CaseTransaction[Region], raw_vote: Callable[[Record[Region], Floats], Vote], progress: Progress
) -> dict[ImageType, list[Trial]]:
    """Trials of the mass vote, which `raw_vote` gives for a stored region and its vector, for each type of image."""
    trials: dict[ImageType, list[Trial]] = defaultdict(list)
    for image_type, count in Counter(record.case.image_type for record in cases.records()).items():
        patients = by_patient(
            (one for one in cases.records() if one.case.image_type == image_type), count, 3 * MOST_TRIALS
        )
        vectors = _rows(cases, "vectors", patients)
        for hers, seen in _unseen_first(patients, vectors):
            for record in hers:
                if record.number in vectors and (mass := raw_vote(record, vectors[record.number]).tally("mass")):
                    trials[image_type].append(
                        Trial(mass.vote, record.case.label == "mass", record.case.patient.id, seen)
                    )
            progress(0)
    return trials


def malignancy_trials(cases: CaseTransaction[Region], progress: Progress) -> dict[ImageType, list[Trial]]:
    """Trials of the malignancy vote, one for each lesion with a known outcome, for each type of image."""
    known = (record for record in cases.records() if record.source and outcome_of(record.case))
    patients = by_patient(known, cases.state.count("malignant") + cases.state.count("benign"), 3 * MOST_TRIALS)
    vectors, trials = _rows(cases, lesions.FILE, patients), defaultdict(list)
    for hers, seen in _unseen_first(patients, _rows(cases, "vectors", patients)):
        for views in lesions.known_lesions((record.case, record) for record in hers if record.number in vectors):
            case = views[0].case
            if tally := lesions.LesionSearch(cases, [vectors[one.number] for one in views], [case.patient]).raw_vote():
                image_type = type_of_lesion(one.case.image_type for one in views)
                trials[image_type].append(Trial(tally.vote, case.pathology == "malignant", case.patient.id, seen))
        progress(0)
    return trials


def _rows(cases: CaseTransaction[Region], file: str, patients: Sequence[_Hers]) -> dict[int, Floats]:
    return Generation(cases).inverted(file).rows([record.number for hers in patients for record in hers])


def _unseen_first(patients: Sequence[_Hers], vectors: dict[int, Floats]) -> Iterator[tuple[_Hers, bool]]:
    """The records to try of each patient, and whether the networks have seen her, for as long as more are wanted."""

    def is_seen(hers: _Hers) -> bool:
        known = [vectors[record.number] for record in hers if record.number in vectors]
        return bool(known) and bool(seen_in_training(np.array(known)).any())

    taken = 0
    for hers, seen in sorted(((hers, is_seen(hers)) for hers in patients), key=lambda pair: pair[1]):
        if taken >= (ENOUGH_WITH_SEEN if seen else MOST_TRIALS):
            return
        yield hers[:MOST_OF_A_PATIENT], seen
        taken += len(hers[:MOST_OF_A_PATIENT])
