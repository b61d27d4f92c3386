"""The JSON API. Each route calls what the matching page calls, and its docstring describes it in OpenAPI."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Response
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer

from likecase.console import feedback, overview, studies
from likecase.console.state import Context, Filtering, admins_only
from likecase.console.views import CaseDetails, Gallery, Listing
from likecase.storage import contacts

# The guard checks the token. This only tells OpenAPI of it.
router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])
_ADMIN = [Depends(admins_only)]
Text = Annotated[str, Body(embed=True, min_length=1)]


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
    return context.search.like_case(reference)


@router.get("/cases/{reference}/pictures")
def case_pictures(context: Context, reference: str) -> list[str]:
    """The slices that are kept of a case, as data URLs. It is empty for a case with one picture."""
    return context.cases.pictures(reference)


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
    """The cases whose reports are most like these words, and have nothing that they deny."""
    return context.search.like_words(words)


@router.get("/studies")
def recent_studies(context: Context, cursor: Annotated[str, Query(pattern=studies.CURSOR)] = "") -> studies.Arrivals:
    """What came from whom, latest first."""
    return context.studies.recent(cursor)


@router.post("/studies/search")
def find_studies(context: Context, identifier: Text) -> studies.SearchResults:
    """The studies and cases that go by an accession number, a patient ID, a UID, or a case's reference or ID."""
    return context.studies.find(identifier)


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
        feedback.export(context.home.database, context.home.engine), media_type="text/csv", headers=headers
    )


@router.get("/status", dependencies=_ADMIN)
def node_status(context: Context) -> dict[str, Any]:
    """What `likecase status --json` prints, with the free space and the library's growth. For admins."""
    return overview.summary(context.home.status)


@router.get("/work", dependencies=_ADMIN)
def list_work(context: Context, state: overview.WorkState = "failed", cursor: str = "") -> overview.Work:
    """What failed, waits or was of no use, and why. For admins."""
    return overview.work(context.home.status, state, cursor)


@router.post("/work/retry", dependencies=_ADMIN)
def retry_work(context: Context, only: str = "") -> dict[str, int]:
    """Queue again all that failed, or the one thing with this ID. For admins."""
    return {"queued": overview.retry(context.home.database, context.home.audit, context.user.name, only)}


@router.post("/work/dismiss", dependencies=_ADMIN)
def dismiss_work(context: Context, only: str = "") -> dict[str, int]:
    """Stop counting all that failed, or the one thing with this ID. For admins."""
    return {"dismissed": overview.dismiss(context.home.database, context.home.audit, context.user.name, only)}


@router.get("/peers", dependencies=_ADMIN)
def list_peers(context: Context) -> list[overview.PeerTraffic]:
    """The listed peers and their traffic. For admins."""
    return overview.peers(context.home.database, context.home.settings)


@router.get("/peers/refusals", dependencies=_ADMIN)
def list_refusals(context: Context) -> list[contacts.Refusal]:
    """The senders that were refused lately, and why. For admins."""
    return contacts.refusals(context.home.database)


@router.post("/peers/{place}/echo", dependencies=_ADMIN)
def echo_peer(context: Context, place: int) -> overview.Echo:
    """Call a peer. For admins."""
    return overview.echo(context.home.database, context.home.settings, place)
