"""Who a message is about: the IDs in PID and MRG, and the ADT events that replace one by another."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from likecase.cases import Merge, Patient
from likecase.errors import UnusableError
from likecase.network.hl7.segments import Segment

ID_CHANGES = ("A18", "A30", "A34", "A36", "A39", "A40", "A46", "A47", "A48")
"""The events of HL7 v2 chapter 3 that merge two patients or change an ID. Either way the prior ID is retired."""
LINKS_AND_MOVES = ("A24", "A37", "A43", "A44", "A45")
"""These are no merges: a link can be undone, and a move takes some of one person's records to another person."""

MAX_IDENTIFIERS = 100

# HL7 table 0203
_RECORD_TYPES = ("MR", "PI", "PT", "MRT", "PE", "PN", "")
"""The types under which a hospital files a patient, the likeliest to be in her images first."""
_ENCOUNTER_TYPES = ("AN", "VN")


@dataclass(frozen=True)
class Identifier:
    """One value of type CX."""

    id: str
    authorities: tuple[str, ...]
    """The assigning authority's local name and universal ID, as far as they are given."""
    type: str

    def shares_authority(self, other: "Identifier") -> bool:
        return self.authorities == other.authorities or not set(self.authorities).isdisjoint(other.authorities)

    def issuer(self, configured: str) -> str:
        """The authority's name, spelt as in the settings if it is the one that they name."""
        return configured if configured in self.authorities else next(iter(self.authorities), "")

    def rank(self, configured: str) -> tuple[bool, bool, bool, bool, int]:
        """Lower for an ID that the patient's images are likelier to carry."""
        is_foreign = bool(configured and self.authorities) and configured not in self.authorities
        is_record = self.type in _RECORD_TYPES
        place = _RECORD_TYPES.index(self.type) if is_record else 0
        return self.type in _ENCOUNTER_TYPES, configured not in self.authorities, not is_record, is_foreign, place


def read_patient(pid: Segment, issuer: str) -> Patient:
    """The patient under her best-ranked ID. `issuer` is hl7.issuer. Raises UnusableError if she has no ID."""
    identifier = _best(_patient_identifiers(pid), issuer)
    return Patient(identifier.id, identifier.issuer(issuer) or issuer)


def read_merges(segments: Iterable[Segment], issuer: str) -> list[Merge]:
    """The changes in each PID and MRG pair, in order. Raises UnusableError if a segment or an ID is missing."""
    pairs = [segment for segment in segments if segment.name in ("PID", "MRG")]
    if not pairs or [segment.name for segment in pairs] != ["PID", "MRG"] * (len(pairs) // 2):
        raise UnusableError("each merge or change needs a PID and then an MRG segment")
    merges = (merge for pid, mrg in zip(pairs[::2], pairs[1::2], strict=True) for merge in _merges(pid, mrg, issuer))
    return list(dict.fromkeys(merges))


def _identifiers(segment: Segment, field: int) -> list[Identifier]:
    found = []
    for repetition in range(1, segment.repetitions(field) + 1):
        number, namespace, universal, kind = (
            segment.value(field, *place, repetition=repetition) for place in ((1, 1), (4, 1), (4, 2), (5, 1))
        )
        if number:
            found.append(Identifier(number, tuple(filter(None, (namespace, universal))), kind.upper()))
    if len(found) > MAX_IDENTIFIERS:
        raise UnusableError(f"{segment.name}-{field} holds more than {MAX_IDENTIFIERS} IDs")
    return found


def _patient_identifiers(pid: Segment) -> list[Identifier]:
    """PID-3, or else one of the two fields that it replaced in v2.3.1."""
    if found := _identifiers(pid, 3) or _identifiers(pid, 2) or _identifiers(pid, 4):
        return found
    raise UnusableError("PID-3 holds no patient ID")


def _best(identifiers: Iterable[Identifier], issuer: str) -> Identifier:
    return min(identifiers, key=lambda identifier: identifier.rank(issuer))


def _merges(pid: Segment, mrg: Segment, issuer: str) -> Iterator[Merge]:
    listed = _patient_identifiers(pid)
    prior, prior_external, prior_alternate = (_identifiers(mrg, field) for field in (1, 4, 2))
    if not (prior or prior_external or prior_alternate):
        raise UnusableError("MRG-1 holds no patient ID")
    fields = (
        (prior, listed),
        (prior_external, _identifiers(pid, 2) or ([] if prior else listed)),
        (prior_alternate, _identifiers(pid, 4) or ([] if prior or prior_external else listed)),
    )
    best_rank = _best(listed, issuer).rank(issuer)
    filed_under = {one.id for one in listed if one.rank(issuer) == best_rank}
    for retired, current in fields:
        for old, new in _replacements(retired, current, issuer):
            # Any other number, such as a social security number, could equal another patient's record number.
            if new.id in filed_under or (old.type in _RECORD_TYPES and old.authorities):
                old_issuer, new_issuer = old.issuer(issuer), new.issuer(issuer)
                if old.shares_authority(new):  # One of the two may give only its universal ID.
                    old_issuer = new_issuer = max(old, new, key=lambda one: len(one.authorities)).issuer(issuer)
                prior_patient = Patient(old.id, old_issuer or new_issuer or issuer)
                surviving = Patient(new.id, new_issuer or old_issuer or issuer)
                if prior_patient != surviving:
                    yield Merge(prior=prior_patient, surviving=surviving)


def _replacements(
    retired: Sequence[Identifier], current: Sequence[Identifier], issuer: str
) -> Iterator[tuple[Identifier, Identifier]]:
    """Each retired ID with its successor: the current ID of the same type and authority (HL7 v2.5 3.3.40).

    Only the best-ranked retired IDs may have a successor of another authority or type, as when a temporary number
    gives way to a record number.
    """
    # Some senders go on listing the retired ID, and some list in MRG the IDs that stay.
    fresh = [one for one in current if one not in retired]
    for old in retired:
        same = [one for one in fresh if one.type == old.type and one.shares_authority(old)]
        if same:
            yield old, same[0]
        elif old not in current and old.rank(issuer) == _best(retired, issuer).rank(issuer):
            candidates = [one for one in current if _may_succeed(old, one)]
            if candidates:
                yield old, min(candidates, key=lambda one: (_distance(old, one), one.rank(issuer)))


def _may_succeed(old: Identifier, new: Identifier) -> bool:
    return old.type in (new.type, "") or {old.type, new.type} <= set(_RECORD_TYPES)


def _distance(old: Identifier, new: Identifier) -> tuple[bool, bool]:
    """Whether the two surely differ in type, and whether in authority. What is not given differs from nothing."""
    other_type = bool(old.type and new.type) and old.type != new.type
    return other_type, bool(old.authorities) and not old.shares_authority(new)
