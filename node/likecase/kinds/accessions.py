"""Which of the numbers in an HL7 report's order is its accession number. Her studies decide it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from likecase.cases import Instance


def with_accessions_matched(taught: Sequence[Instance], received: Iterable[Instance]) -> list[Instance]:
    """The `taught` objects, each report under the first of its numbers that one of her `received` images bears.

    A report that names its study by UID is left as it is.
    """
    bearers = defaultdict(set)
    for one in received:
        if one.accession and not one.report:
            bearers[one.accession].add(one.patient)

    def matched(one: Instance) -> Instance:
        if one.report and one.report.other_accessions and not one.study_uid:
            for number in (one.report.accession, *one.report.other_accessions):
                if any(one.patient.may_be(patient) for patient in bearers.get(number, ())):
                    return replace(one, accession=number, report=replace(one.report, accession=number))
        return one

    return [matched(one) for one in taught]
