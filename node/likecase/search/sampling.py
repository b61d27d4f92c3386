"""Samples and folds of a library, by whole patients."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from likecase.library.records import C, Record


def patient_share(patient_id: str) -> float:
    """A number from 0 to 1 that orders patients as if at random, and the same way each time."""
    return int.from_bytes(hashlib.blake2b(patient_id.encode(errors="replace"), digest_size=4).digest()) / 2**32


def by_patient(records: Iterable[Record[C]], count: int, most: int) -> list[list[Record[C]]]:
    """The records of each patient ID in a sample of about `most` out of `count` records, in a random order."""
    chosen = defaultdict(list)
    for record in records:
        if patient_share(record.case.patient.id) * count < most:
            chosen[record.case.patient.id].append(record)
    return [chosen[patient_id] for patient_id in sorted(chosen, key=patient_share)]
