"""The pages for reading: cases, images, reports, studies and feedback."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from likecase.cases import Box
from likecase.console import studies
from likecase.console.guard import UPLOAD_MB
from likecase.console.rendering import page
from likecase.console.state import Context, Filtering
from likecase.storage import counts, feedback

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form()]
Cursor = Annotated[str, Query(pattern=studies.CURSOR)]
FEEDBACK_SHOWN = 30


@router.get("/")
def start(context: Context) -> Response:
    return RedirectResponse("/status" if context.user.role == "admin" else "/cases", 303)


@router.post("/find")
def find(request: Request, context: Context, sought: Text = "") -> Response:
    """Look up a case reference, an accession number or a patient ID. Posting keeps it out of the address."""
    if record := context.home.store.find_case(sought):
        return RedirectResponse(f"/cases/{record.reference}", 303)
    found = context.studies.find(sought.strip())
    if len({(one.patient, one.accession or one.study) for one in found.arrivals}) == 1:
        return RedirectResponse(f"/studies/{found.arrivals[0].study}", 303)
    return page(request, "found", sought=sought, found=found, unread=len(context.home.inbox.names()))


@router.get("/cases")
def cases(request: Request, context: Context, filters: Filtering) -> Response:
    listing = context.cases.browse(filters.kind, filters.wanted(), filters.before)
    address = "/cases?" + urlencode({"kind": filters.kind, **filters.wanted()})
    return page(request, "cases", listing=listing, filters=filters, address=address)


@router.get("/cases/{reference}")
def case(request: Request, context: Context, reference: str, done: Literal["", "relabelled"] = "") -> Response:
    return page(request, "case", case=context.cases.details(reference), done=done)


@router.get("/cases/{reference}/similar")
def similar(request: Request, context: Context, reference: str) -> Response:
    return page(request, "similar", gallery=context.cases.like_case(reference))


@router.post("/cases/{reference}/label")
def relabel(context: Context, reference: str, label: Annotated[str, Form(min_length=1)]) -> Response:
    context.correct(reference, label)
    return RedirectResponse(f"/cases/{reference}?done=relabelled", 303)


@router.post("/cases/{reference}/withdrawal")
def withdraw(request: Request, context: Context, reference: str) -> Response:
    context.correct(reference, None)
    return page(request, "withdrawn", reference=reference)


@router.get("/reports")
def reports(request: Request) -> Response:
    return page(request, "reports", words="", gallery=None)


@router.post("/reports")
def search_reports(request: Request, context: Context, words: Text = "") -> Response:
    return page(request, "reports", words=words, gallery=context.cases.like_words(words) if words.strip() else None)


@router.get("/images")
def images(request: Request, context: Context, cursor: Cursor = "") -> Response:
    found = context.studies.recent(cursor, "mammogram")
    return page(request, "images", found=found, cursor=cursor, upload_mb=UPLOAD_MB)


@router.get("/images/{key}")
def image(request: Request, context: Context, key: str) -> Response:
    return page(request, "image", key=key, image=context.show(key))


@router.post("/images/{key}/search")
def search_image(request: Request, context: Context, key: str, box: Box) -> Response:
    """Return the gallery alone, which the image's page puts beside the image."""
    return page(request, "gallery", gallery=context.search(key, box))


@router.get("/studies")
def recent_studies(request: Request, context: Context, cursor: Cursor = "") -> Response:
    return page(request, "studies", found=context.studies.recent(cursor), cursor=cursor)


@router.get("/studies/{key}")
def study(request: Request, context: Context, key: str) -> Response:
    return page(request, "study", study=context.studies.history(key))


@router.get("/marks")
def latest_feedback(request: Request, context: Context) -> Response:
    total = counts.total(context.home.database, "marks")
    return page(request, "feedback", rows=feedback.latest(context.home.database, FEEDBACK_SHOWN), total=total)
