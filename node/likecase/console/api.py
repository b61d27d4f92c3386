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
from likecase.console import marks, overview, studies
from likecase.console.desk import Filtering, Visiting, admins_only
from likecase.console.views import Dossier, Gallery, Listing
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
def list_cases(visit: Visiting, filters: Filtering) -> Listing:
    """A page of the cases that pass the filters, those changed last first."""
    return visit.finder.browse(filters.kind, filters.wanted(), filters.before)


@router.get("/cases/{reference}")
def resolve_case(visit: Visiting, reference: str) -> Dossier:
    """The case behind a reference, with its patient and report."""
    return visit.finder.dossier(reference)


@router.get("/cases/{reference}/similar")
def similar_cases(visit: Visiting, reference: str) -> Gallery:
    """Other patients' cases like this one, and their vote."""
    return visit.finder.like_case(reference)


@router.put("/cases/{reference}/label", status_code=204)
def relabel_case(visit: Visiting, reference: str, label: Text) -> None:
    """Correct a case's label."""
    visit.correct(reference, label)


@router.delete("/cases/{reference}", status_code=204)
def withdraw_case(visit: Visiting, reference: str) -> None:
    """Take a case out of the library for good."""
    visit.correct(reference, None)


@router.post("/reports/search")
def search_reports(visit: Visiting, words: Text) -> Gallery:
    """The cases whose reports are most like these words."""
    return visit.finder.like_words(words)


@router.post("/images", openapi_extra={"requestBody": {"content": {"application/octet-stream": _BINARY}}})
async def upload_image(request: Request, visit: Visiting) -> Uploaded:
    """Open a mammogram, sent as the body: DICOM, PNG, JPEG, TIFF or PGM. It is not stored."""
    if not visit.home.inbox.has_room(int(request.headers.get("Content-Length", 0))):
        raise StorageError("the disk is too full to take an upload")
    # The decoders need a path. Should this process die, the node removes the file like any other partial one.
    with NamedTemporaryFile(dir=visit.home.layout.scratch, suffix=".part") as file:
        async for chunk in request.stream():
            file.write(chunk)
        file.flush()
        key = await run_in_threadpool(visit.desk.lightbox.upload, Path(file.name), visit.user.name)
    extent = visit.film(key).mammogram.extent
    return Uploaded(key, extent.width, extent.height)


@router.get("/images/{key}", response_class=Response, responses={200: {"content": {"image/jpeg": _BINARY}}})
def show_image(visit: Visiting, key: str) -> Response:
    """A held or uploaded image as a JPEG, which may be scaled down."""
    return Response(visit.show(key).jpeg, media_type="image/jpeg")


@router.post("/images/{key}/search")
def search_image(visit: Visiting, key: str, box: Box) -> Gallery:
    """The regions most like a box, given in the image's own pixels, and their vote."""
    return visit.search(key, box)


@router.get("/studies")
def recent_studies(visit: Visiting, cursor: Annotated[str, Query(pattern=studies.CURSOR)] = "") -> studies.Arrivals:
    """What came from whom, latest first."""
    return studies.recent(visit.home, visit.user.name, cursor)


@router.post("/studies/search")
def find_studies(visit: Visiting, identifier: Text) -> studies.Arrivals:
    """What came under an accession number or a patient ID."""
    return studies.find(visit.home, visit.user.name, identifier.strip())


@router.get("/studies/{key}")
def trace_study(visit: Visiting, key: str) -> studies.Study:
    """What became of a study."""
    return studies.story(visit.home, visit.user.name, key)


@router.put("/marks", status_code=204)
def mark_match(visit: Visiting, mark: marks.Mark) -> None:
    """Mark a match as helpful or not."""
    marks.put(visit.home.database, visit.home.store, visit.user.name, mark)


@router.get("/marks.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_marks(visit: Visiting) -> Response:
    """Every user's marks."""
    visit.home.audit("exported marks", visit.user.name)
    headers = {"Content-Disposition": 'attachment; filename="likecase-marks.csv"'}
    return StreamingResponse(
        marks.export(visit.home.database, visit.home.store), media_type="text/csv", headers=headers
    )


@router.get("/status", dependencies=_ADMIN)
def node_status(visit: Visiting) -> dict[str, Any]:
    """What `likecase status --json` prints, with faults, free space and the library's growth. For admins."""
    return overview.summary(visit.home)


@router.get("/work", dependencies=_ADMIN)
def list_work(visit: Visiting, state: overview.WorkState = "failed", cursor: str = "") -> overview.Work:
    """What failed, waits or was of no use, and why. For admins."""
    return overview.work(visit.home, state, cursor)


@router.post("/work/retry", dependencies=_ADMIN)
def retry_work(visit: Visiting, only: str = "") -> dict[str, int]:
    """Queue again all that failed, or the one thing with this ID. For admins."""
    return {"queued": overview.retry(visit.home, visit.user.name, only)}


@router.get("/peers", dependencies=_ADMIN)
def list_peers(visit: Visiting) -> list[overview.PeerTraffic]:
    """The listed peers and their traffic. For admins."""
    return overview.peers(visit.home)


@router.post("/peers/{place}/echo", dependencies=_ADMIN)
def echo_peer(visit: Visiting, place: int) -> overview.Echo:
    """Call a peer. For admins."""
    return overview.echo(visit.home, place)
