"""The Review page and its API, and the correction of a case's pathology."""

from base64 import b64encode
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Body, Depends, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer

from likecase.console.rendering import page
from likecase.console.state import Context
from likecase.errors import MissingError
from likecase.operations import reviewing
from likecase.storage import doubts
from likecase.storage.doubts import StoredDoubt

pages = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])

DOUBTS_LISTED = 100
Number = Annotated[int, Query(ge=0, lt=2**63)]


@pages.get("/review")
def review(request: Request, context: Context, after: Number = 0, decided: Number = 0) -> Response:
    """Show the next open doubt, and offer to change the decision just made."""
    database = context.home.database
    shown = next(iter(reviewing.waiting(database, context.home.audit, context.user.name, after, 1)), None)
    picture = shown and doubts.picture(database, shown.id)
    return page(
        request,
        "review",
        shown=shown,
        picture=picture and f"data:image/jpeg;base64,{b64encode(picture).decode()}",
        waiting=doubts.count_waiting(database),
        last=doubts.by_id(database, decided),
        most=context.home.settings.node.review_queue,
    )


@pages.post("/review/{doubt_id}")
def decide(context: Context, doubt_id: int, accepted: Annotated[bool, Form()]) -> Response:
    with suppress(MissingError):  # Later evidence has settled it since the page was shown.
        decide_doubt(context, doubt_id, accepted)
    return RedirectResponse(f"/review?after={doubt_id}&decided={doubt_id}", 303)


@pages.post("/cases/{reference}/pathology")
def state_pathology(context: Context, reference: str, pathology: Annotated[str, Form(min_length=1)]) -> Response:
    context.correct(reference, "", pathology)
    return RedirectResponse(f"/cases/{quote(reference)}?done=corrected", 303)


@api.get("/review")
def list_doubts(context: Context, after: Number = 0) -> list[StoredDoubt]:
    """The next hundred doubts that wait for a person, oldest first, with an ID above `after`."""
    return reviewing.waiting(context.home.database, context.home.audit, context.user.name, after, DOUBTS_LISTED)


@api.put("/review/{doubt_id}", status_code=204)
def decide_doubt(context: Context, doubt_id: int, accepted: Annotated[bool, Body(embed=True)]) -> None:
    """Accept or reject a doubt, or change that decision. The library follows within moments."""
    reviewing.record_decision(context.home.database, context.home.audit, doubt_id, accepted, context.user.name)


@api.put("/cases/{reference}/pathology", status_code=204)
def correct_pathology(
    context: Context, reference: str, pathology: Annotated[str, Body(embed=True, min_length=1)]
) -> None:
    """Correct a lesion's pathology: malignant, benign, benign-without-biopsy or unknown."""
    context.correct(reference, "", pathology)
