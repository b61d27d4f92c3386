"""How a kind makes cases of the evidence about a patient, and what the pipeline offers it for that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from likecase.cases import Box, Picture
from likecase.dicom.pixels import read_image
from likecase.errors import UnusableError
from likecase.kinds.evidence import Evidence
from likecase.library.records import C, Record
from likecase.search.index import CaseIndex
from likecase.search.prepared import PreparedCase
from likecase.storage.corrections import Correction
from likecase.storage.instances import StoredInstance

T = TypeVar("T")
R = TypeVar("R")


class Files(Protocol):
    """What a labeller may do with the files of received objects."""

    def run(self, work: Callable[[Sequence[Path], T], R], stored: Sequence[StoredInstance], argument: T) -> R:
        """Call `work` with those of the objects' files that are still there, maybe on a cluster.

        If it crashes, hangs or raises UndecodableError, the objects are set aside as damaged.
        """

    def set_aside(self, stored: Sequence[StoredInstance], error: UnusableError | None) -> None:
        """Record why sound objects give no case, or with None, that they now do."""

    def fetch_again(self, images: Sequence[StoredInstance]) -> None:
        """Have images fetched whose files are no longer held, if their sender has an archive."""

    def fetch_images_of(self, drawings: Sequence[StoredInstance]) -> None:
        """Have the images that these objects were drawn on fetched again."""


class Learning(Protocol[C]):
    """One kind's part in learning from one patient ID."""

    evidence: Evidence
    files: Files
    index: CaseIndex[C, Any]
    stored: list[Record[C]]
    """The kind's cases that the library has under this patient ID."""
    kept: list[PreparedCase[C]]
    """Those of them that do not hang on her received objects, such as imported ones. They stay in any case."""
    corrections: Mapping[str, Correction]
    """What staff have corrected, by case ID. The pipeline applies it to the cases that a labeller returns."""

    def identify(self, drawn: Sequence[C]) -> list[C]:
        """Her drawn cases, each under the ID that a case in its `Labeller.place` has or once had.

        A case's reference and corrections hang on its ID, so they last however often the drawing is saved again.
        """

    def reuse(self, case: C, source: str) -> PreparedCase[C] | None:
        """The case with the pixels stored under its ID, if the digest of their source begins with `source`."""

    def claim_id(self, case: C) -> bool:
        """Whether no other patient's case has this case's ID. If one takes it meanwhile, the learning is repeated."""

    def postpone(self, reason: str) -> None:
        """Have the patient learnt from again once `Kind.has_room` says so."""


class Labeller(ABC, Generic[C]):
    """Derives a patient's cases from all her evidence, so that its order and repeats make no difference."""

    @abstractmethod
    def prepare_cases(self, learning: Learning[C]) -> list[PreparedCase[C]]:
        """Every case that her received objects call for. A stored case that is left out is removed."""

    def place(self, case: C) -> tuple[str, Box] | None:
        """The UID of the image that a person drew the case on, and the box. None for a case that was not drawn."""
        return None

    @staticmethod
    def open_drawn(path: Path, frame: int, box: Box) -> tuple[Picture, Box]:
        """An image that was drawn on, as a reviewer should see it, and where a box lies in that."""
        return read_image(path, frame).pixels, box

    def with_outcomes(self, cases: Sequence[C], evidence: Evidence) -> Sequence[C]:
        """All her cases, imported ones too and after staff's corrections, with what later evidence adds to each."""
        return cases
