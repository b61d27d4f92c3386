"""Study Root C-FIND, C-MOVE and C-GET."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from itertools import islice

from pydicom import Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pynetdicom.dimse_primitives import C_FIND
from pynetdicom.dsutils import decode, encode
from pynetdicom.presentation import PresentationContext, StoragePresentationContexts, build_context, build_role

from likecase.cases import Origin
from likecase.dicom.syntaxes import DECODABLE
from likecase.errors import PeerError
from likecase.network.dimse.contexts import DECODED_CLASSES, MAX_CONTEXTS
from likecase.network.dimse.requestor import associate, next_response, no_response_error
from likecase.network.dimse.statuses import CANCELLED, DESTINATION_UNKNOWN, PENDING, is_stored
from likecase.network.dimse.upper_layer.association import SocketAssociation
from likecase.network.dimse.upper_layer.protocol import ProtocolError, decoding
from likecase.network.dimse.upper_layer.store_provider import StoreTarget
from likecase.network.listener import ThrottledLog
from likecase.network.queries import MAX_ROWS, Find, Level, Page, Row, Selection, Source, is_uid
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
    """Searches by C-FIND, and fetches by C-GET or C-MOVE as the peer's settings say."""
    retrieve = partial(_get, settings, peer, spool) if peer.fetch == "get" else partial(_move, settings, peer)
    return Source(partial(searching, settings, peer), retrieve)


def _context(model: uid.UID) -> PresentationContext:
    return build_context(model, uid.ImplicitVRLittleEndian)


def _identifier(level: Level, keys: Mapping[str, str]) -> Dataset:
    identifier = Dataset()
    for keyword, value in {"QueryRetrieveLevel": level, **keys}.items():
        identifier.add(DataElement(keyword, dictionary_VR(keyword), value or None, validation_mode=config.IGNORE))
    return identifier


@contextmanager
def searching(settings: Settings, peer: Peer) -> Iterator[Find]:
    """A way to search by C-FIND that keeps one association for the length of the block."""
    with associate(settings, peer, [_context(FIND)]) as association:
        yield partial(_find, peer, association)


def _find(
    peer: Peer, association: SocketAssociation, level: Level, keys: Mapping[str, str], max_rows: int = MAX_ROWS
) -> Page:
    rows: list[Row] = []
    for code, match in islice(_find_responses(peer, association, _identifier(level, keys)), 2 * MAX_ROWS):
        if code not in PENDING:
            # A PACS at its cap ends with a cancel, a warning, "out of resources" or, after some matches, any failure.
            if code and not (rows or code == CANCELLED or code >> 8 == 0xA7 or is_stored(code)):
                raise PeerError(f"{peer.ae_title} refused a query with status {code:04X}: let this node query there")
            return Page(rows, cut_short=bool(code) or len(rows) == max_rows)
        if len(rows) < max_rows:
            rows.append(_row(peer, match, keys))
            if len(rows) == max_rows:
                association.send_c_cancel(association.dimse.message_id, query_model=FIND)
    raise PeerError(f"{peer.ae_title} answered a query with more than {MAX_ROWS} matches")


def _find_responses(peer: Peer, association: SocketAssociation, identifier: Dataset) -> Iterator[tuple[int, BytesIO]]:
    """Each response's status and encoded match. send_c_find() would format every match for pynetdicom's log."""
    if not association.is_established:
        raise no_response_error(peer, association)
    request = C_FIND()
    request.AffectedSOPClassUID, request.Identifier = FIND, BytesIO(encode(identifier, True, True) or b"")
    association.dimse.send_msg(request, association.accepted_contexts[0].context_id or 0)
    while True:
        response = next_response(peer, association, C_FIND)
        yield response.Status or 0, response.Identifier or BytesIO()


def _row(peer: Peer, match: BytesIO, keywords: Iterable[str]) -> Row:
    """A match's values, read from the raw bytes because pydicom's warnings about a malformed one would quote it."""
    try:
        with decoding("a match"):
            dataset = decode(match, True, True)
    except ProtocolError as error:
        raise PeerError(f"{peer.ae_title} answered a query with {error}") from None
    values = {keyword: dataset.get_item(keyword).value if keyword in dataset else None for keyword in keywords}
    return {key: raw.decode("latin-1").strip("\0 ") if isinstance(raw, bytes) else "" for key, raw in values.items()}


def _retrieve_identifier(selection: Selection) -> Dataset:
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
        responses = association.send_c_move(_retrieve_identifier(selection), settings.node.ae_title, MOVE)
        return _outcome(settings, peer, association, responses)


def _get(settings: Settings, peer: Peer, spool: Spool, selection: Selection) -> int | None:
    contexts = _storage_contexts(_classes_of(settings, peer, selection))
    classes = dict.fromkeys(context.abstract_syntax for context in contexts)
    roles = [build_role(sop_class, scp_role=True) for sop_class in classes if sop_class]
    with associate(settings, peer, [_context(GET), *contexts], roles) as association:
        if all(context.abstract_syntax != GET for context in association.accepted_contexts):
            raise PeerError(f'{peer.ae_title} does not offer C-GET: set fetch = "move" in its [[peers]] entry')
        association.dimse.target = StoreTarget(spool, Origin(peer.ae_title), ThrottledLog())
        return _outcome(settings, peer, association, association.send_c_get(_retrieve_identifier(selection), GET))


def _classes_of(settings: Settings, peer: Peer, selection: Selection) -> list[str]:
    if not selection.series_uid:
        return []
    keys = {"StudyInstanceUID": selection.study_uid, "SeriesInstanceUID": selection.series_uid}
    with searching(settings, peer) as find:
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
    return contexts[: MAX_CONTEXTS - 1]


def _outcome(
    settings: Settings, peer: Peer, association: SocketAssociation, responses: Iterable[tuple[Dataset, Dataset | None]]
) -> int | None:
    """The number of objects that a C-MOVE or C-GET brought."""
    counts = dict.fromkeys(("Completed", "Warning", "Failed"), 0)
    code, counted = None, False
    for status, _ in islice(responses, MAX_ROWS):
        code = status.get("Status")
        counted |= "NumberOfCompletedSuboperations" in status
        # The final response need not repeat the counts.
        counts = {kind: status.get(f"NumberOf{kind}Suboperations") or count for kind, count in counts.items()}
    if code is None or code in PENDING:
        raise no_response_error(peer, association)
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
