"""The JSON API. Each route calls what the matching page calls, and its docstring describes it in OpenAPI."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer

from likecase.cases import Box
from likecase.console import feedback, overview, studies
from likecase.console.state import Context, Filtering, admins_only
from likecase.console.views import CaseDetails, Gallery, Listing
from likecase.errors import StorageError

# The guard checks the token. This only tells OpenAPI of it.
router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])
_ADMIN = [Depends(admins_only)]
_BINARY = {"schema": {"type": "string", "format": "binary"}}
Text = Annotated[str, Body(embed=True, min_length=1)]


@dataclass(frozen=True)
class Uploaded:
    key: str
    width: float
    height: float


@router.get("/cases")
def list_cases(context: Context, filters: Filtering) -> Listing:
    """A page of the cases that pass the filters, those changed last first."""
    return context.cases.browse(filters.kind, filters.wanted(), filters.before)


@router.get("/cases/{reference}")
def resolve_case(context: Context, reference: str) -> CaseDetails:
    """The case behind a reference, with its patient and report."""
    return context.cases.details(reference)


@router.get("/cases/{reference}/similar")
def similar_cases(context: Context, reference: str) -> Gallery:
    """Other patients' cases like this one, and their vote."""
    return context.cases.like_case(reference)


@router.put("/cases/{reference}/label", status_code=204)
def relabel_case(context: Context, reference: str, label: Text) -> None:
    """Correct a case's label."""
    context.correct(reference, label)


@router.delete("/cases/{reference}", status_code=204)
def withdraw_case(context: Context, reference: str) -> None:
    """Take a case out of the library for good."""
    context.correct(reference, None)


@router.post("/reports/search")
def search_reports(context: Context, words: Text) -> Gallery:
    """The cases whose reports are most like these words."""
    return context.cases.like_words(words)


@router.post("/images", openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY}}})
async def upload_image(request: Request, context: Context) -> Uploaded:
    """Open a mammogram, sent as the body: DICOM, PNG, JPEG, TIFF or PGM. It is not stored."""
    if not context.home.inbox.has_room(int(request.headers.get("Content-Length", 0))):
        raise StorageError("the disk is too full to take an upload")
    # The decoders need a path. Should this process die, the node removes the file like any other partial one.
    with NamedTemporaryFile(dir=context.home.layout.scratch, suffix=".part") as file:
        async for chunk in request.stream():
            file.write(chunk)
        file.flush()
        key = await run_in_threadpool(context.shared.images.upload, Path(file.name), context.user.name)
    extent = context.open(key).mammogram.extent
    return Uploaded(key, extent.width, extent.height)


@router.get("/images/{key}", response_class=Response, responses={200: {"content": {"image/jpeg": _BINARY}}})
def show_image(context: Context, key: str) -> Response:
    """A received or uploaded image as a JPEG, which may be scaled down."""
    return Response(context.show(key).jpeg, media_type="image/jpeg")


@router.post("/images/{key}/search")
def search_image(context: Context, key: str, box: Box) -> Gallery:
    """The regions most like a box, given in the image's own pixels, and their vote."""
    return context.search(key, box)


@router.get("/studies")
def recent_studies(context: Context, cursor: Annotated[str, Query(pattern=studies.CURSOR)] = "") -> studies.Arrivals:
    """What came from whom, latest first."""
    return context.studies.recent(cursor)


@router.post("/studies/search")
def find_studies(context: Context, identifier: Text) -> studies.Arrivals:
    """What came under an accession number or a patient ID."""
    return context.studies.find(identifier.strip())


@router.get("/studies/{key}")
def trace_study(context: Context, key: str) -> studies.Study:
    """What became of a study."""
    return context.studies.history(key)


@router.put("/marks", status_code=204)
def mark_match(context: Context, given: feedback.GivenFeedback) -> None:
    """Mark a match as helpful or not."""
    feedback.put(context.home.database, context.home.store, context.user.name, given)


@router.get("/marks.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_marks(context: Context) -> Response:
    """Every user's feedback."""
    context.home.audit("exported marks", context.user.name)
    headers = {"Content-Disposition": 'attachment; filename="likecase-marks.csv"'}
    return StreamingResponse(
        feedback.export(context.home.database, context.home.store), media_type="text/csv", headers=headers
    )


@router.get("/status", dependencies=_ADMIN)
def node_status(context: Context) -> dict[str, Any]:
    """What `likecase status --json` prints, with faults, free space and the library's growth. For admins."""
    return overview.summary(context.home.status, context.home.settings)


@router.get("/work", dependencies=_ADMIN)
def list_work(context: Context, state: overview.WorkState = "failed", cursor: str = "") -> overview.Work:
    """What failed, waits or was of no use, and why. For admins."""
    return overview.work(context.home.status, state, cursor)


@router.post("/work/retry", dependencies=_ADMIN)
def retry_work(context: Context, only: str = "") -> dict[str, int]:
    """Queue again all that failed, or the one thing with this ID. For admins."""
    return {"queued": overview.retry(context.home.database, context.home.audit, context.user.name, only)}


@router.get("/peers", dependencies=_ADMIN)
def list_peers(context: Context) -> list[overview.PeerTraffic]:
    """The listed peers and their traffic. For admins."""
    return overview.peers(context.home.database, context.home.settings)


@router.post("/peers/{place}/echo", dependencies=_ADMIN)
def echo_peer(context: Context, place: int) -> overview.Echo:
    """Call a peer. For admins."""
    return overview.echo(context.home.settings, place)
