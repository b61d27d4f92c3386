"""One patient's reports, joined to her exams and read once."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import Literal

from likecase.cases import IMAGE_KINDS, Certainty, Code, Ground, Instance, Patient, Report
from likecase.errors import UnusableError
from likecase.kinds.supersession import current_reports
from likecase.text.content import read_content
from likecase.text.reading import Reader
from likecase.text.records import ReportContent, Span

LONGEST_QUOTE = 400


@dataclass(frozen=True, eq=False)
class StudyReport:
    """The current reports of one exam, read together. It has no parts where the exam has no signed report."""

    parts: tuple[Report, ...]
    patient: Patient
    study_uid: str
    day: str
    """The exam's date as YYYYMMDD, or else the report's, if one is known."""
    read: Callable[[str, tuple[Code, ...]], ReportContent]

    @cached_property
    def _texts(self) -> list[str]:
        return [
            f"Addendum:\n{part.text}" if place or part.status == "addendum" else part.text
            for place, part in enumerate(self.parts)
        ]

    @cached_property
    def text(self) -> str:
        return "\n".join(self._texts)

    @cached_property
    def content(self) -> ReportContent:
        return self.read(self.text, self.parts[0].about if self.parts else ())

    @property
    def grounds(self) -> tuple[Ground, ...]:
        """The grounds of a case that takes the whole text."""
        return tuple(Ground(fact="report", source="report", uid=part.id) for part in self.parts)

    def part_with(self, sentence: Span) -> Report:
        return self.parts[bisect_right(list(accumulate(len(text) + 1 for text in self._texts)), sentence.start)]

    def quote(self, sentence: Span | None) -> str:
        """A sentence on one line, cut short if it is very long."""
        words = " ".join(self.text[slice(*sentence)].split()) if sentence else ""
        return words if len(words) <= LONGEST_QUOTE else f"{words[:LONGEST_QUOTE]}…"

    def ground(self, fact: Literal["label", "pathology"], sentence: Span | None, sure: Certainty = "opinion") -> Ground:
        """The ground of a fact that one sentence states."""
        part = self.part_with(sentence) if sentence else self.parts[0]
        return Ground(fact=fact, source="report", uid=part.id, words=self.quote(sentence), certainty=sure)


class Reports:
    """Finds the reports of an exam in constant time. `taught` are her objects in the order received."""

    def __init__(self, taught: Sequence[Instance], reader: Reader) -> None:
        self._read = cache(lambda text, about: read_content(reader, text, about))
        self._reader = reader
        self.holders = [one for one in taught if one.report]
        """The objects that hold a report, whether or not it still stands."""
        self._images = {
            name: one
            for one in taught
            if one.kind in IMAGE_KINDS or one.unused_as == "unstated"
            for name in _names(one.study_uid, one.accession)
        }
        self._places = defaultdict(list)
        for place, holder in enumerate(self.holders):
            for name in self._names_of(holder):
                self._places[name].append(place)
        self._joined: dict[tuple[str, ...], StudyReport] = {}

    def exam_of(self, holder: Instance) -> Instance | None:
        """An image of the exam that a report is of, if one has come."""
        images = (self._images.get(name) for name in self._names_of(holder))
        return next((image for image in images if image and image.patient.may_be(holder.patient)), None)

    def of(self, about: Instance) -> StudyReport:
        """The current reports of an object's exam, found by study UID or by accession number."""
        about = (self.exam_of(about) or about) if about.report else about
        names = tuple(self._names_of(about))
        if (key := (about.patient.issuer, *names)) not in self._joined:
            self._joined[key] = self._join(about, names)
        return self._joined[key]

    def current(self) -> Iterator[StudyReport]:
        """The current reports of each exam that has any, whether or not its images have come."""
        distinct = {tuple(part.id for part in one.parts): one for one in map(self.of, self.holders)}
        return (one for one in distinct.values() if one.parts)

    def _names_of(self, one: Instance) -> list[str]:
        if not (report := one.report):
            return _names(one.study_uid, one.accession)
        number = report.accession
        if report.other_accessions and f"number {number}" not in self._images:
            # Which of its numbers is the accession is not known, and one may be a ward that other reports share.
            number = "|".join(sorted({number, *report.other_accessions}))
        return _names(one.study_uid, number) or [f"object {one.uid}"]

    def _join(self, about: Instance, names: Sequence[str]) -> StudyReport:
        places = sorted({place for name in names for place in self._places.get(name, ())})
        hers = [holder for holder in map(self.holders.__getitem__, places) if holder.patient.may_be(about.patient)]
        # The words beside a drawing count only where there is no report proper.
        holders = [holder for holder in hers if holder.kind == "report"] or hers
        parts = tuple(current_reports((holder.report for holder in holders if holder.report), self._is_biopsy))
        day = about.study_date or next((part.issued[:8] for part in parts), "")
        joined = StudyReport(parts, about.patient, about.study_uid, day, self._read)
        if len(parts) > 1:
            try:
                self._reader.read(joined.text)
            except UnusableError:  # Together they are too long, and no part may teach without what the others add.
                return replace(joined, parts=())
        return joined

    def _is_biopsy(self, report: Report) -> bool:
        return self._read(report.text, report.about).subject.procedure == "biopsy"


def _names(study_uid: str, accession: str) -> list[str]:
    return [f"{what} {name}" for what, name in (("study", study_uid), ("number", accession)) if name]
