"""What each kind of case must say for its cases to be indexed, found, shown and measured."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from likecase.cases import Match, Patient, Picture
from likecase.lettering.detector import bears_lettering
from likecase.library.generations import Arrays, Entries
from likecase.library.records import C, Neighbour, Record, Terms
from likecase.library.transaction import CaseTransaction
from likecase.search.calibration import Trial
from likecase.search.fitting import Fitting
from likecase.search.prepared import Mapper, PreparedCase, Progress
from likecase.search.ranking import Found
from likecase.search.vote_records import Calibration
from likecase.text.reading import Reader, affirmed

M = TypeVar("M")


class CaseMethods(ABC, Generic[C, M]):
    """The part of `CaseIndex` that a kind fills in. C is its type of case, and M that of its image models."""

    models_keep_samples = False
    """Whether the fitted models hold data of single cases, so that erasing a case means fitting them anew."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        # Indexing a case reads its report for several files in a row.
        self.read = lru_cache(8)(reader.read)

    @abstractmethod
    def fit_image_models(self, fitting: Fitting[C]) -> dict[str, Arrays]:
        """Fit a new generation's image models, and return their arrays by name."""

    @abstractmethod
    def load_image_models(self, arrays: Mapping[str, Arrays], config: Mapping[str, str]) -> M:
        """The image models from their arrays. Before the first training there are no arrays."""

    @abstractmethod
    def image_entries(self, models: M, prepared: PreparedCase[C]) -> Entries:
        """The postings of a case that has pixels. They include one under "vectors"."""

    @abstractmethod
    def search_like(self, material: bytes, asker: Sequence[Patient]) -> Found:
        """The cases most like a stored one, with pictures."""

    @abstractmethod
    def match(self, neighbour: Neighbour[C], picture: Picture | None = None) -> Match:
        """What another patient's record may show of a case. Its picture must pass through `shown`."""

    @abstractmethod
    def picture(self, material: bytes) -> Picture:
        """The one picture that stands for a case."""

    def picture_mm(self, material: bytes) -> float | None:
        """How wide that picture is, if that is known."""
        return None

    def further_pictures(self, material: bytes) -> Sequence[Picture]:
        """Every other picture of a case that a page or an answer can show."""
        return ()

    def shown(self, record: Record[C], picture: Picture | None) -> Picture | None:
        """One of a stored case's pictures, or None if it may bear text. Whatever shows a case must ask this."""
        if picture is None or record.withheld or record.case.burned_in_text:
            return None
        return None if record.withheld is None and bears_lettering(picture) else picture

    def must_withhold(self, prepared: PreparedCase[C]) -> bool:
        """Whether a case's pixels may bear text: by their provenance, or by letters in any of its pictures."""
        if prepared.withheld or prepared.case.burned_in_text:
            return True
        if prepared.withheld is False or not prepared.material:
            return False
        first, others = self.picture(prepared.material), self.further_pictures(prepared.material)
        return bears_lettering(first, *(one for one in others if not np.array_equal(one, first)))

    def warm_up(self) -> None:
        """Load whatever the first search would have to wait for."""

    def read_terms(self, case: C) -> Terms:
        """What the terminologies find in a case."""
        return Terms(self.reader.name, *affirmed(self.read(case.report), self.read("")))

    def facets(self, case: C, terms: Terms) -> dict[str, Iterable[str]]:
        """A case's values for each filter."""
        return {"finding": [*terms.findings, *terms.diagnoses]}

    def facet_values(self) -> dict[str, Sequence[str]]:
        """The values that each filter can take, in the order to offer them."""
        return {"finding": sorted(self.reader.terminology.kinds, key=str.casefold)}

    def stored_features(self, cases: CaseTransaction[C], numbers: Sequence[int]) -> Mapping[int, Arrays]:
        """What the live index files hold that would be slow to compute again."""
        return {}

    def described(self, prepared: Sequence[PreparedCase[C]], mapper: Mapper) -> Iterable[PreparedCase[C]]:
        """The cases, with whatever is slow about indexing them already in their features."""
        return prepared

    def is_comparable(self, features: str) -> bool:
        """Whether a generation made with this other version of the descriptor can answer until it is replaced."""
        return False

    def renewed(self, material: bytes) -> bytes | None:
        """A case's material with this release's descriptor applied to its kept pixels, or None to leave it.

        It is asked of every case when the descriptor has changed, before the new generation is fitted.
        """
        return None

    def trials(self, cases: CaseTransaction[C], progress: Progress) -> Mapping[str, Sequence[Trial]]:
        """Each vote's raw results on a bounded sample of the library's own cases, by the vote's name.

        `cases` shows the new generation as the live one. A case's patient must have no part in its result: leave her
        out of the search, and refit by folds whatever learns from labels. Call `progress(0)` now and then.
        """
        return {}

    def shipped_calibrations(self) -> Mapping[str, Calibration]:
        """The calibrations that come with the kind's models, by the names of their votes."""
        return {}
