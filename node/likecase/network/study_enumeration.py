"""All of one day's studies, from a PACS that may cap its answers.

An answer is whole if the PACS did not cut it short and has given a longer one before. Otherwise the day is divided
in two independent ways: by study time, which misses studies without one, and by the patient ID's last characters,
which misses those without an ID.
"""

import string
from dataclasses import dataclass, field
from datetime import date, timedelta

from likecase.errors import PeerError
from likecase.network.queries import MAX_ROWS, Find

MAX_QUERIES = 20_000
_ID_CHARACTERS = string.digits + string.ascii_letters + "-."
_DAY_SECONDS = 86_400


@dataclass
class ResultLimit:
    """What is known of one PACS's limit."""

    at_least: int = 0


@dataclass
class StudyEnumeration:
    """The queries that list one day's studies of one modality. `title` names the PACS in errors."""

    find: Find
    cap: ResultLimit
    title: str
    day: date
    modality: str
    _patient_of: dict[str, str] = field(default_factory=dict)
    _queries: int = 0
    _cut_short: bool = False

    def studies(self) -> list[str]:
        """The studies' UIDs. Raises PeerError if some may be missing."""
        first: set[str] = set()
        # No PACS limits its answers to one match without saying so.
        if self._query(first) or (not self._cut_short and (len(first) == 1 or self._gives_more_than(len(first)))):
            return sorted(first)
        by_time: set[str] = set()
        by_id: set[str] = set()
        time_whole, id_whole = self._split_time(by_time, 0, _DAY_SECONDS), self._split_id(by_id, "")
        seen = set(self._patient_of)
        # A study that the IDs did not bring, although they should have, shows that the PACS does not match wildcards.
        missed = [self._patient_of[uid] for uid in seen - by_id]
        id_works = id_whole and not any(patient and set(patient) <= set(_ID_CHARACTERS) for patient in missed)
        if id_works and (not missed or (time_whole and seen == by_id | by_time)):
            return sorted(seen)
        # No narrower question brought anything new: the archive is this small, and nothing points to a cap.
        if seen == first == by_id and not self._cut_short:
            return sorted(seen)
        raise self._incomplete_error()

    def _incomplete_error(self) -> PeerError:
        return PeerError(
            f"{self.title} caps its answers, and neither study times nor patient IDs divide a day's studies "
            "finely enough to be sure of them all. Raise its limit on query results"
        )

    def _query(self, found: set[str], **narrowing: str) -> bool:
        """Adds the matches to `found`, and tells whether they are surely all."""
        self._queries += 1
        if self._queries > MAX_QUERIES:
            raise self._incomplete_error()
        keys = {"StudyDate": f"{self.day:%Y%m%d}", "ModalitiesInStudy": self.modality, "PatientID": ""}
        page = self.find("STUDY", {**keys, "StudyInstanceUID": "", **narrowing})
        studies = {row["StudyInstanceUID"]: row["PatientID"] for row in page.rows}
        self._patient_of |= studies
        found.update(studies)
        self._cut_short |= page.cut_short
        self.cap.at_least = max(self.cap.at_least, len(page.rows))
        return not page.cut_short and len(page.rows) < max(1, self.cap.at_least)

    def _gives_more_than(self, count: int) -> bool:
        """Asks ever wider questions, and reads only enough of the answer to prove the cap higher."""
        for days in (0, 3, 30, 365):
            dates = f"{self.day - timedelta(days):%Y%m%d}-{self.day + timedelta(days):%Y%m%d}"
            page = self.find("STUDY", {"StudyDate": dates, "StudyInstanceUID": ""}, min(2 * count, MAX_ROWS))
            self.cap.at_least = max(self.cap.at_least, len(page.rows))
            if self.cap.at_least > count:
                return True
        return False

    def _split_time(self, found: set[str], start: int, end: int) -> bool:
        """Asks for each half of a range of seconds, and tells whether the answers are whole."""
        # The halves share their middle second, so that no fraction of it falls between them.
        middle = (start + end) // 2
        return middle > start and all(
            self._query(found, StudyTime=f"{_clock(low)}-{_clock(high)}") or self._split_time(found, low, high)
            for low, high in ((start, middle), (middle, end))
        )

    def _split_id(self, found: set[str], ending: str) -> bool:
        """Asks for each longer ending of the patient ID, since IDs tend to start alike. Tells whether that was all."""
        if len(ending) > 64 or (ending and not self._query(found, PatientID=ending)):
            return False
        return all(
            self._query(found, PatientID=f"*{character}{ending}") or self._split_id(found, character + ending)
            for character in _ID_CHARACTERS
        )


def _clock(second: int) -> str:
    """A second of the day as HHMMSS, or nothing at the day's two ends, which leaves a range open."""
    return f"{second // 3600:02}{second // 60 % 60:02}{second % 60:02}" if 0 < second < _DAY_SECONDS else ""
