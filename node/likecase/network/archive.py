"""Searching a PACS and fetching from it, whichever way it is reached."""

import re
from collections.abc import Collection, Iterable
from datetime import date
from functools import partial

from likecase.errors import PeerError, UnusableError
from likecase.network.dicomweb import qido, wado
from likecase.network.dimse.query_retrieve import dimse_source
from likecase.network.queries import Find, Row, Selection, Source, is_uid
from likecase.network.sender import is_web_only
from likecase.network.spool import Spool
from likecase.network.study_enumeration import ResultLimit, StudyEnumeration
from likecase.settings import Peer, Settings

COMPANIONS = ("SR", "PR", "SEG", "KO", "DOC", "OT")
"""The modalities of the reports, drawings and answers that lie beside a study's images."""
_UIDS_PER_REQUEST = 25
_BELOW_ANY_CAP = 20


class Archive:
    """A PACS to search and fetch from. It keeps no connection between calls.

    Each fetch returns the number of objects that came. What the PACS does not have is no error.
    """

    def __init__(self, source: Source, title: str) -> None:
        self._source, self._title = source, title
        self._cap = ResultLimit()

    def probe(self) -> None:
        """Raises PeerError if the PACS cannot be searched at all."""
        self.studies(date(1900, 1, 1), "MG")

    def studies(self, day: date, modality: str) -> list[str]:
        """The UIDs of all the day's studies with this modality. Raises PeerError if some may be missing."""
        if not re.fullmatch(r"[A-Z0-9_]{1,16}", modality):
            raise UnusableError("a modality is a code in capitals, such as MG or CT")
        with self._source.searching() as find:
            return StudyEnumeration(find, self._cap, self._title, day, modality).studies()

    def series_sizes(self, study_uid: str) -> dict[str, int]:
        """The number of images in each series of a study, or nothing if the PACS will not say that for them all."""
        _check([study_uid])
        sizes = {}
        with self._source.searching() as find:
            series, whole = _series_of(find, study_uid)
            for row in series if whole else ():
                if row["Modality"] not in COMPANIONS:
                    uid, stated = row["SeriesInstanceUID"], _number(row["NumberOfSeriesRelatedInstances"])
                    sizes[uid] = stated or _count(find, {"StudyInstanceUID": study_uid, "SeriesInstanceUID": uid})
        return sizes if all(sizes.values()) else {}

    def fetch_study(self, study_uid: str, modalities: Collection[str], series_uid: str = "") -> int:
        """Fetches the series of these modalities, or the whole study if the PACS will not list all its series.

        If the study has the series `series_uid`, only that one is fetched.
        """
        _check([study_uid])
        with self._source.searching() as find:
            series, whole = _series_of(find, study_uid)
        if not whole:
            return self._fetch(Selection(study_uid), 0)
        series = [row for row in series if row["SeriesInstanceUID"] == series_uid] or series
        return sum(
            self._fetch(Selection(study_uid, row["SeriesInstanceUID"]), _number(row["NumberOfSeriesRelatedInstances"]))
            for row in series
            if row["Modality"] in modalities or not row["Modality"]
        )

    def fetch_instances(self, study_uid: str, uids: Collection[str], series_uid: str = "") -> int:
        """Fetches these instances from any series of the study, looking first in `series_uid`."""
        _check([study_uid, *uids, *filter(None, [series_uid])])
        if not (missing := set(uids)):
            return 0
        with self._source.searching() as find:
            selections = _locate(find, study_uid, series_uid, missing) if series_uid else []
            series, whole = _series_of(find, study_uid) if missing else ([], True)
            for row in series:
                selections += _locate(find, study_uid, row["SeriesInstanceUID"], missing)
        if missing and not whole:
            return self._fetch(Selection(study_uid), 0)
        return sum(self._fetch(selection, len(selection.uids)) for selection in selections)

    def _fetch(self, selection: Selection, expected: int) -> int:
        count = self._source.retrieve(selection)
        if count is None:
            return expected
        if count < expected:
            raise PeerError(f"{self._title} sent only {count} of {expected} objects")
        return count


def open_archive(settings: Settings, peer: Peer, spool: Spool) -> Archive:
    """The peer as an archive whose objects go to `spool`. Raises PeerError if its settings allow no fetching."""
    if peer.fetch == "none":
        raise PeerError(f'nothing is fetched from {peer.ae_title}, which has fetch = "none"')
    if peer.fetch == "dicomweb" or is_web_only(peer):
        source = Source(partial(qido.searching, settings, peer), partial(wado.retrieve, settings, peer, spool))
        return Archive(source, peer.ae_title)
    if not peer.port:
        raise PeerError(f"nothing can be fetched from {peer.ae_title}: give it a port or a dicomweb_url")
    return Archive(dimse_source(settings, peer, spool), peer.ae_title)


def _check(uids: Iterable[str]) -> None:
    """Raises UnusableError for a bad UID: an empty one matches everything, and a stray character changes a URL."""
    if not all(map(is_uid, uids)):
        raise UnusableError("a reference holds no valid UID, so it cannot be fetched")


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 0


def _series_of(find: Find, study_uid: str) -> tuple[list[Row], bool]:
    """A study's series, and whether they are all."""
    study = find("STUDY", {"StudyInstanceUID": study_uid, "NumberOfStudyRelatedSeries": ""}).rows
    if not study:
        return [], True
    keys = dict.fromkeys(("SeriesInstanceUID", "Modality", "NumberOfSeriesRelatedInstances"), "")
    page = find("SERIES", {"StudyInstanceUID": study_uid, **keys})
    series = {row["SeriesInstanceUID"]: row for row in page.rows}
    usable = [row for uid, row in series.items() if is_uid(uid)]
    expected = max(len(series), _number(study[0]["NumberOfStudyRelatedSeries"]))
    return usable, not page.cut_short and len(usable) == expected


def _count(find: Find, series: Row) -> int:
    """The number of a series' instances, by listing them. It is 0 if the PACS may have capped the list."""
    page = find("IMAGE", {**series, "SOPInstanceUID": ""}, _BELOW_ANY_CAP)
    return 0 if page.cut_short or len(page.rows) >= _BELOW_ANY_CAP else len(page.rows)


def _locate(find: Find, study_uid: str, series_uid: str, missing: set[str]) -> list[Selection]:
    """Selects those of the `missing` instances that the series holds, and removes them from that set."""
    selections = []
    wanted = sorted(missing)
    for start in range(0, len(wanted), _UIDS_PER_REQUEST):
        batch = set(wanted[start : start + _UIDS_PER_REQUEST])
        # Asking again for the rest gets past a cap.
        while asked := batch & missing:
            keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid}
            rows = find("IMAGE", {**keys, "SOPInstanceUID": "\\".join(sorted(asked))}).rows
            if not (found := asked & {row["SOPInstanceUID"] for row in rows}):
                break
            missing -= found
        if present := sorted(batch - missing):
            selections.append(Selection(study_uid, series_uid, present))
    return selections
