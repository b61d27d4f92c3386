"""The pages for reading: cases, reports, studies and feedback."""

from contextlib import suppress
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from likecase.console.paging import Cursors
from likecase.console.rendering import page
from likecase.console.state import Context, Filtering, RequestContext
from likecase.errors import MissingError
from likecase.operations.finding import NOTHING_ON_RECORD, blind_spots
from likecase.pipeline.health import verdict
from likecase.storage import counts, feedback

router = APIRouter(include_in_schema=False)
FEEDBACK_SHOWN = 30


@router.get("/")
def start(context: Context) -> Response:
    return RedirectResponse("/status" if context.user.role == "admin" else "/cases", 303)


@router.post("/find")
def find(context: Context, sought: Annotated[str, Form(max_length=500)] = "") -> Response:
    """Lead to the results. They have an address of their own, which holds only a token for what is sought."""
    return RedirectResponse(f"/find?search={context.shared.searches.add(context.user.name, sought)}", 303)


@router.get("/find")
def found(request: Request, context: Context, search: str = "") -> Response:
    sought = context.shared.searches.words(context.user.name, search)
    results = context.studies.find(sought or "")
    pages = [*(f"/studies/{key}" for key in results.studies), *(f"/cases/{one['reference']}" for one in results.cases)]
    if len(pages) == 1:
        return RedirectResponse(pages[0], 303)
    shown = {"nothing": NOTHING_ON_RECORD, "expired": bool(search) and sought is None, **_obstacles(context)}
    return page(request, "found", sought=sought or "", found=results, **shown)


def _obstacles(context: RequestContext) -> dict[str, Any]:
    """What may have kept a study or a request from being on record."""
    home = context.home
    return {"spots": blind_spots(home.database, home.inbox), "faults": verdict(home.status.health())["faults"]}


@router.get("/cases")
def cases(request: Request, context: Context, filters: Filtering) -> Response:
    listing = context.cases.browse(filters.kind, filters.wanted(), filters.before)
    address = "/cases?" + urlencode({"kind": filters.kind, **filters.wanted()})
    return page(request, "cases", listing=listing, filters=filters, address=address)


@router.get("/cases/{reference}")
def case(
    request: Request, context: Context, reference: str, done: Literal["", "relabelled", "corrected"] = ""
) -> Response:
    return page(request, "case", case=context.cases.details(reference), done=done)


@router.get("/cases/{reference}/similar")
def similar(request: Request, context: Context, reference: str) -> Response:
    return page(request, "similar", gallery=context.search.like_case(reference))


@router.post("/cases/{reference}/label")
def relabel(context: Context, reference: str, label: Annotated[str, Form(min_length=1)]) -> Response:
    context.correct(reference, label)
    return RedirectResponse(f"/cases/{reference}?done=relabelled", 303)


@router.post("/cases/{reference}/withdrawal")
def withdraw(context: Context, reference: str) -> Response:
    with suppress(MissingError):  # A second click finds it done.
        context.correct(reference, None)
    return RedirectResponse(f"/cases/{quote(reference)}/withdrawal", 303)


@router.get("/cases/{reference}/withdrawal")
def withdrawn(request: Request, context: Context, reference: str) -> Response:
    if record := context.home.store.find_case(reference):
        return RedirectResponse(f"/cases/{record.reference}", 303)
    return page(request, "withdrawn", reference=reference)


@router.get("/reports")
def reports(request: Request, context: Context, search: str = "") -> Response:
    words = context.shared.searches.words(context.user.name, search) or ""
    gallery = context.search.like_words(words) if words.strip() else None
    return page(request, "reports", words=words, gallery=gallery, expired=bool(search and not words))


@router.post("/reports")
def search_reports(context: Context, words: Annotated[str, Form(max_length=200_000)] = "") -> Response:
    """Lead to the results. They have an address of their own, which holds only a token for the words."""
    query = f"?search={context.shared.searches.add(context.user.name, words)}" if words.strip() else ""
    return RedirectResponse(f"/reports{query}", 303)


@router.get("/studies")
def recent_studies(request: Request, context: Context, cursor: Cursors) -> Response:
    return page(request, "studies", found=context.studies.recent(cursor.current), cursor=cursor)


@router.get("/studies/{key}")
def study(request: Request, context: Context, key: str) -> Response:
    return page(request, "study", study=context.studies.history(key), **_obstacles(context))


@router.get("/marks")
def latest_feedback(request: Request, context: Context, cursor: Cursors) -> Response:
    database, total = context.home.database, counts.total(context.home.database, "marks")
    rows, following = feedback.page(database, cursor.current, FEEDBACK_SHOWN)
    images = {row.query for row in rows if row.box and context.shared.images.has(row.query, context.user.name)}
    return page(request, "feedback", rows=rows, total=total, images=images, cursor=cursor, following=following)
