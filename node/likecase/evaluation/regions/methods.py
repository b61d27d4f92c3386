"""Asks every query of each method. The node's own methods run through a real library and the node's search."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import get_args

import numpy as np

from likecase.cases import Region
from likecase.evaluation.regions.baselines import Similarity
from likecase.evaluation.regions.measures import DEPTH, MethodRun, QueryResult
from likecase.kinds.engine import Engine
from likecase.kinds.mammography.features import Query, unpack_patch
from likecase.kinds.mammography.voting import CLASSES, MALIGNANCY, vote_on_region
from likecase.library.records import Record
from likecase.mammo.encoder import Encoding, encode
from likecase.mammo.patches import Patch
from likecase.search import voting
from likecase.search.calibration import calibrate
from likecase.search.prepared import PreparedCase
from likecase.search.ranking import consulted
from likecase.search.vote_records import Calibration
from likecase.settings import MammographySettings, RegionMethod, Settings

Library = Sequence[PreparedCase[Region]]


@dataclass(frozen=True)
class EncodedQuery:
    """A query region, encoded once for all methods. `seconds` is how long that took."""

    region: Region
    patch: Patch
    encoding: Encoding
    seconds: float

    @classmethod
    def of(cls, region: Region, patch: Patch) -> "EncodedQuery":
        start = time.process_time()
        return cls(region, patch, encode([patch])[0], time.process_time() - start)


class TrainedLibrary:
    """A trained library in a new folder under `scratch`."""

    def __init__(self, library: Library, scratch: Path, settings: MammographySettings) -> None:
        self._folder, self._settings = Path(mkdtemp(dir=scratch)), Settings(mammography=settings)
        self._regions = Engine(self._folder, self._settings).regions
        # A case without a source counts as one without pixels, which the malignancy vote is not tried on.
        self._regions.update([replace(one, source=one.source or "table") for one in library])
        self._regions.train()
        self._by_id = {draft.case.id: draft.case for draft in library}
        self._mass_share = _mass_share(library)

    def run(self, queries: Sequence[EncodedQuery], method: RegionMethod) -> MethodRun:
        results = []
        for query in queries:
            start = time.process_time()
            asker = [query.region.patient]
            found = self._regions.search_view(Query(query.patch, query.encoding), asker, k=DEPTH, method=method)
            seconds = time.process_time() - start + query.seconds
            matches = [self._by_id[case_id] for case_id in found.case_ids]
            scores = [match.score for match in found.result.matches]
            results.append(QueryResult(query.region, matches, scores, found.result.vote, seconds))
        return MethodRun(results, self._mass_share)

    def malignancy(self, views: Sequence[EncodedQuery]) -> float:
        """The joint malignancy vote on the views of one lesion, or NaN where none is given."""
        asker = [views[0].region.patient]
        found = [self._regions.search_view(Query(view.patch, view.encoding), asker, k=1) for view in views]
        vectors = [view.encoding.lesion_vector for view in views]
        tally = self._regions.as_lesion(list(zip(found, vectors, strict=True)), asker)[0].result.vote.tally(MALIGNANCY)
        return tally.vote if tally else np.nan

    def calibrations(self) -> dict[str, Calibration]:
        """Each vote's calibration on those of the library's patients that the shipped networks have not seen."""
        fitted = {}
        for method in get_args(RegionMethod):
            index = Engine(self._folder, self._settings.changed("mammography", method=method)).regions
            with index.transaction() as cases:
                for name, trials in index.trials(cases, lambda cases: None).items():
                    unseen = [trial for trial in trials if not trial.seen]
                    if len({trial.truth for trial in unseen}) == 2:
                        fitted[name] = calibrate(unseen)
        return fitted


def run_baseline(
    fit: Callable[[Sequence[Patch]], Similarity], library: Library, queries: Sequence[EncodedQuery]
) -> MethodRun:
    """Runs a baseline's ranking under the node's rules for who votes and how."""
    similarity = fit([unpack_patch(draft.material) for draft in library])
    records = [Record(draft.case) for draft in library]
    cases = Counter(draft.case.label for draft in library)
    patients = Counter(label for label, _ in {(draft.case.label, draft.case.patient) for draft in library})
    mix = voting.ClassCounts(CLASSES, cases["mass"], cases["normal"], patients["mass"], patients["normal"])
    results = []
    for query in queries:
        start = time.process_time()
        scores = similarity(query.patch)
        ranked = ((records[number], float(scores[number])) for number in np.argsort(-scores))
        best = consulted(ranked, [query.region.patient], mix)
        vote = vote_on_region(best, mix)
        matches, similarities = [n.record.case for n in best[:DEPTH]], [n.score for n in best[:DEPTH]]
        results.append(QueryResult(query.region, matches, similarities, vote, time.process_time() - start))
    return MethodRun(results, _mass_share(library))


def _mass_share(library: Library) -> float:
    return sum(draft.case.label == "mass" for draft in library) / len(library)
