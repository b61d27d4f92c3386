"""The pages for reading: cases, images, reports, studies and marks."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from likecase.cases import Box
from likecase.console import studies
from likecase.console.desk import Filtering, Visiting
from likecase.console.guard import UPLOAD_MB
from likecase.console.rendering import page
from likecase.storage import counts, feedback

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form()]
Cursor = Annotated[str, Query(pattern=studies.CURSOR)]
MARKS_SHOWN = 30


@router.get("/")
def start(visit: Visiting) -> Response:
    return RedirectResponse("/status" if visit.user.role == "admin" else "/cases", 303)


@router.post("/find")
def find(request: Request, visit: Visiting, sought: Text = "") -> Response:
    """A case reference, an accession number or a patient ID. It is posted, so that it stays out of the address."""
    if record := visit.home.store.find_case(sought):
        return RedirectResponse(f"/cases/{record.reference}", 303)
    found = studies.find(visit.home, visit.user.name, sought.strip())
    if len({(one.patient, one.accession or one.study) for one in found.arrivals}) == 1:
        return RedirectResponse(f"/studies/{found.arrivals[0].study}", 303)
    return page(request, "found", sought=sought, found=found, unread=len(visit.home.inbox.names()))


@router.get("/cases")
def cases(request: Request, visit: Visiting, filters: Filtering) -> Response:
    listing = visit.finder.browse(filters.kind, filters.wanted(), filters.before)
    address = "/cases?" + urlencode({"kind": filters.kind, **filters.wanted()})
    return page(request, "cases", listing=listing, filters=filters, address=address)


@router.get("/cases/{reference}")
def case(request: Request, visit: Visiting, reference: str, done: Literal["", "relabelled"] = "") -> Response:
    return page(request, "case", case=visit.finder.dossier(reference), done=done)


@router.get("/cases/{reference}/similar")
def similar(request: Request, visit: Visiting, reference: str) -> Response:
    return page(request, "similar", gallery=visit.finder.like_case(reference))


@router.post("/cases/{reference}/label")
def relabel(visit: Visiting, reference: str, label: Annotated[str, Form(min_length=1)]) -> Response:
    visit.correct(reference, label)
    return RedirectResponse(f"/cases/{reference}?done=relabelled", 303)


@router.post("/cases/{reference}/withdrawal")
def withdraw(request: Request, visit: Visiting, reference: str) -> Response:
    visit.correct(reference, None)
    return page(request, "withdrawn", reference=reference)


@router.get("/reports")
def reports(request: Request) -> Response:
    return page(request, "reports", words="", gallery=None)


@router.post("/reports")
def search_reports(request: Request, visit: Visiting, words: Text = "") -> Response:
    return page(request, "reports", words=words, gallery=visit.finder.like_words(words) if words.strip() else None)


@router.get("/images")
def images(request: Request, visit: Visiting, cursor: Cursor = "") -> Response:
    found = studies.recent(visit.home, visit.user.name, cursor, "mammogram")
    return page(request, "images", found=found, cursor=cursor, upload_mb=UPLOAD_MB)


@router.get("/images/{key}")
def image(request: Request, visit: Visiting, key: str) -> Response:
    return page(request, "image", key=key, film=visit.show(key))


@router.post("/images/{key}/search")
def search_image(request: Request, visit: Visiting, key: str, box: Box) -> Response:
    """The gallery alone, which the image's page puts beside the image."""
    return page(request, "gallery", gallery=visit.search(key, box))


@router.get("/studies")
def recent_studies(request: Request, visit: Visiting, cursor: Cursor = "") -> Response:
    return page(request, "studies", found=studies.recent(visit.home, visit.user.name, cursor), cursor=cursor)


@router.get("/studies/{key}")
def study(request: Request, visit: Visiting, key: str) -> Response:
    return page(request, "study", study=studies.story(visit.home, visit.user.name, key))


@router.get("/marks")
def latest_marks(request: Request, visit: Visiting) -> Response:
    total = counts.total(visit.home.database, "marks")
    return page(request, "marks", marks=feedback.latest(visit.home.database, MARKS_SHOWN), total=total)
