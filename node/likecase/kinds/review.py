"""What one patient's evidence leaves to a person, and why some of it taught nothing."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum

from likecase.cases import Ground, Side
from likecase.kinds.supersession import SAME_REGION
from likecase.storage.doubts import Doubt, StoredDoubt

ACCEPTED = Ground(fact="label", source="staff", words="Accepted in review")


class Untaught(StrEnum):
    """Why a report or a drawing taught nothing, beyond what its words say. Names are keys, and values are shown."""

    NO_EXAM = "no mammogram or CT has come with its study UID or accession number"
    OTHER_ORGAN = "the report is about neither breast nor lung"
    PRELIMINARY = "the report is preliminary"
    REPLACED = "a later report has replaced or withdrawn it"
    NO_REPORT = "the drawing has no name, and its study no final report"
    NO_DRAWING = "the reported mass has not been drawn"
    NO_SLICE = "the drawing names no slice of its volume"
    OTHER_NAME = "the drawing's name is not a label"
    NO_MASS_REPORTED = "the drawing has no name, and the report gives no single mass in that breast"
    NO_NODULE_REPORTED = "the drawing has no name, and the report gives no nodule in that lung"
    NODULE_UNCLEAR = "the report gives several nodules, a doubtful one, or neither side nor size"
    SIZE_DIFFERS = "the drawing's size is not the reported one"
    SEVERAL_DRAWINGS = "another drawing could mark what is reported"
    LATER_MASS = "a later study or biopsy found a mass or cancer in this breast"
    NO_ROOM = "the library waits for more masses, before more normals"
    NO_LESION = "no drawn lesion fits the biopsy"
    REJECTED = "staff have rejected or withdrawn what it would teach"
    NO_CASE = "its images give no case"


class Review:
    """Labellers look up staff's decisions here, and leave their doubts and their reasons."""

    def __init__(self, decided: Iterable[StoredDoubt] = ()) -> None:
        self._decided = defaultdict(list)
        for one in decided:
            self._decided[one.doubt.subject].append(one)
        self.doubts: list[Doubt] = []
        """Those that nobody has decided."""
        self.reasons: dict[str, StrEnum] = {}
        """By UID, why an object may have taught nothing."""

    def decision(self, doubt: Doubt) -> bool | None:
        """Whether staff have accepted or rejected this claim, if they have. It holds for a drawing saved again."""
        decided = (one for one in self._decided.get(doubt.subject, ()) if is_same(one.doubt, doubt))
        return next((one.accepted for one in decided), None)

    def accepts(self, doubt: Doubt) -> bool:
        """Whether staff have accepted a claim. One that nobody has decided goes into the queue."""
        if (decision := self.decision(doubt)) is None:
            self.doubts.append(doubt)
        return bool(decision)

    def note(self, uids: Iterable[str], reason: StrEnum) -> None:
        """Give the reason why these objects teach nothing, should no case rest on them. The first one holds."""
        for uid in uids:
            self.reasons.setdefault(uid, reason)


def location(side: Side, view: str, study_date: str) -> str:
    """Where and when a lesion was seen, such as "Left CC, 2024-01-15"."""
    where = f"{ {'L': 'Left', 'R': 'Right'}.get(side, 'Unknown side') } {view}".strip()
    return f"{where}, {study_date[:4]}-{study_date[4:6]}-{study_date[6:]}" if len(study_date) == 8 else where


def is_same(first: Doubt, second: Doubt) -> bool:
    """Whether two doubts are one claim about one lesion."""
    same_box = not (first.box and second.box) or first.box.overlap(second.box) >= SAME_REGION
    return first.subject == second.subject and same_box
