"""Study Root C-FIND, C-MOVE and C-GET."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice

from pydicom import Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pynetdicom.presentation import PresentationContext, StoragePresentationContexts, build_context, build_role

from likecase.cases import Origin
from likecase.dicom.syntaxes import DECODABLE
from likecase.errors import PeerError
from likecase.network.dimse.contexts import DECODED_CLASSES, MOST_CONTEXTS
from likecase.network.dimse.requestor import associate, broken_off
from likecase.network.dimse.statuses import CANCELLED, DESTINATION_UNKNOWN, PENDING, is_stored
from likecase.network.dimse.upper_layer.association import Connection
from likecase.network.dimse.upper_layer.store_provider import Destination
from likecase.network.listener import Refusals
from likecase.network.queries import MOST_ROWS, Find, Level, Page, Row, Selection, Source, is_uid
from likecase.network.spool import Spool
from likecase.settings import Peer, Settings

FIND, MOVE, GET = (uid.UID(f"1.2.840.10008.5.1.4.1.2.2.{model}") for model in (1, 2, 3))

USUAL_CLASSES = (
    *DECODED_CLASSES,
    uid.BreastTomosynthesisImageStorage,
    uid.BasicTextSRStorage,
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.Comprehensive3DSRStorage,
    uid.MammographyCADSRStorage,
    uid.ChestCADSRStorage,
    uid.XRayRadiationDoseSRStorage,
    uid.KeyObjectSelectionDocumentStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
    uid.EncapsulatedPDFStorage,
)
"""What C-GET offers to take besides the classes that the PACS says it will send."""

_UNCOMPRESSED = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]


def dimse_source(settings: Settings, peer: Peer, spool: Spool) -> Source:
    retrieve = partial(_get, settings, peer, spool) if peer.fetch == "get" else partial(_move, settings, peer)
    return Source(partial(_searching, settings, peer), retrieve)


def _context(model: uid.UID) -> PresentationContext:
    return build_context(model, uid.ImplicitVRLittleEndian)


def _identifier(level: Level, keys: Mapping[str, str]) -> Dataset:
    identifier = Dataset()
    for keyword, value in {"QueryRetrieveLevel": level, **keys}.items():
        identifier.add(DataElement(keyword, dictionary_VR(keyword), value or None, validation_mode=config.IGNORE))
    return identifier


@contextmanager
def _searching(settings: Settings, peer: Peer) -> Iterator[Find]:
    with associate(settings, peer, [_context(FIND)]) as association:
        yield partial(_find, peer, association)


def _find(peer: Peer, association: Connection, level: Level, keys: Mapping[str, str], most: int = MOST_ROWS) -> Page:
    if not association.is_established:
        raise broken_off(peer, association)
    rows: list[Row] = []
    for status, match in islice(association.send_c_find(_identifier(level, keys), FIND), 2 * MOST_ROWS):
        if (code := status.get("Status")) is None:
            raise broken_off(peer, association)
        if code not in PENDING:
            # A PACS at its cap ends with a cancel, a warning, "out of resources" or, after some matches, any failure.
            if code and not (rows or code == CANCELLED or code >> 8 == 0xA7 or is_stored(code)):
                raise PeerError(f"{peer.ae_title} refused a query with status {code:04X}: let this node query there")
            return Page(rows, cut_short=bool(code) or len(rows) == most)
        if match is None:
            raise PeerError(f"{peer.ae_title} answered a query with a match that cannot be read")
        if len(rows) < most:
            rows.append({keyword: _text(match, keyword) for keyword in keys})
            if len(rows) == most:
                association.send_c_cancel(association.dimse.message_id, query_model=FIND)
    raise PeerError(f"{peer.ae_title} answered a query with more than {MOST_ROWS} matches")


def _text(match: Dataset, keyword: str) -> str:
    """Read from the raw bytes, because pydicom's warnings about a malformed value would quote it."""
    value = match.get_item(keyword).value if keyword in match else None
    return value.decode("latin-1").strip("\0 ") if isinstance(value, bytes) else str(value or "")


def _selecting(selection: Selection) -> Dataset:
    keys = {
        "StudyInstanceUID": selection.study_uid,
        "SeriesInstanceUID": selection.series_uid,
        "SOPInstanceUID": "\\".join(selection.uids),
    }
    level: Level = "IMAGE" if selection.uids else "SERIES" if selection.series_uid else "STUDY"
    return _identifier(level, {keyword: value for keyword, value in keys.items() if value})


def _move(settings: Settings, peer: Peer, selection: Selection) -> int | None:
    with associate(settings, peer, [_context(MOVE)]) as association:
        # The objects come over another association, and the PACS need not report on this one until they are all sent.
        association.network_timeout = max(settings.limits.job_seconds, settings.limits.idle_seconds)
        responses = association.send_c_move(_selecting(selection), settings.node.ae_title, MOVE)
        return _outcome(settings, peer, association, responses)


def _get(settings: Settings, peer: Peer, spool: Spool, selection: Selection) -> int | None:
    contexts = _storage_contexts(_classes_of(settings, peer, selection))
    classes = dict.fromkeys(context.abstract_syntax for context in contexts)
    roles = [build_role(sop_class, scp_role=True) for sop_class in classes if sop_class]
    with associate(settings, peer, [_context(GET), *contexts], roles) as association:
        if all(context.abstract_syntax != GET for context in association.accepted_contexts):
            raise PeerError(f'{peer.ae_title} does not offer C-GET: set fetch = "move" in its [[peers]] entry')
        association.dimse.destination = Destination(spool, Origin(peer.ae_title), Refusals())
        return _outcome(settings, peer, association, association.send_c_get(_selecting(selection), GET))


def _classes_of(settings: Settings, peer: Peer, selection: Selection) -> list[str]:
    if not selection.series_uid:
        return []
    keys = {"StudyInstanceUID": selection.study_uid, "SeriesInstanceUID": selection.series_uid}
    with _searching(settings, peer) as find:
        rows = find("IMAGE", {**keys, "SOPInstanceUID": "\\".join(selection.uids), "SOPClassUID": ""}).rows
    return sorted({row["SOPClassUID"] for row in rows if is_uid(row["SOPClassUID"])})


def _storage_contexts(named: list[str]) -> list[PresentationContext]:
    """One context a class, then one a syntax as far as they go, so that the PACS can send what it holds as it is."""
    common = (context.abstract_syntax for context in StoragePresentationContexts)
    images = [sop_class for sop_class in common if sop_class and "Image Storage" in sop_class.name]
    classes = dict.fromkeys([*USUAL_CLASSES, *(named or images)])
    contexts = [build_context(sop_class, list(_UNCOMPRESSED)) for sop_class in classes]
    compressed = [syntax for syntax in DECODABLE if syntax not in _UNCOMPRESSED]
    contexts += [build_context(sop_class, syntax) for syntax in compressed for sop_class in named or DECODED_CLASSES]
    return contexts[: MOST_CONTEXTS - 1]


def _outcome(
    settings: Settings, peer: Peer, association: Connection, responses: Iterable[tuple[Dataset, Dataset | None]]
) -> int | None:
    """The number of objects that a C-MOVE or C-GET brought."""
    counts = dict.fromkeys(("Completed", "Warning", "Failed"), 0)
    code, counted = None, False
    for status, _ in islice(responses, MOST_ROWS):
        code = status.get("Status")
        counted |= "NumberOfCompletedSuboperations" in status
        # The final response need not repeat the counts.
        counts = {kind: status.get(f"NumberOf{kind}Suboperations") or count for kind, count in counts.items()}
    if code is None or code in PENDING:
        raise broken_off(peer, association)
    node = settings.node
    register = f"Register {node.ae_title} there, with this machine's address and port {node.port}"
    if code == DESTINATION_UNKNOWN:
        raise PeerError(f"{peer.ae_title} does not know where to send to. {register}")
    if failure := association.dimse.failure:
        raise PeerError(f"an object from {peer.ae_title} could not be kept: {failure}")
    sent = counts["Completed"] + counts["Warning"]
    if counts["Failed"] or not is_stored(code) or (code and not counts["Warning"]):
        advice = f". {register}, and check that the node runs" if peer.fetch == "move" and not sent else ""
        raise PeerError(f"{peer.ae_title} sent {sent} objects and failed on others, with status {code:04X}{advice}")
    return sent if counted else None
