"""The pages for running the node."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from likecase.console import overview
from likecase.console.paging import Cursors
from likecase.console.rendering import page
from likecase.console.state import Context, admins_only
from likecase.pipeline.health import BLOCKING
from likecase.storage import contacts, hl7_outcomes

router = APIRouter(include_in_schema=False, dependencies=[Depends(admins_only)])


@router.get("/status")
def status(request: Request, context: Context) -> Response:
    now, today = overview.summary(context.home.status), date.today()
    charts = {kind: overview.steps(growth, today) for kind, growth in now["growth"].items() if growth}
    return page(
        request,
        "status",
        untaught=context.home.status.untaught(),
        now=now,
        charts=charts,
        node=context.home.settings.node,
    )


@router.get("/work")
def work(
    request: Request,
    context: Context,
    cursor: Cursors,
    state: overview.WorkState = "failed",
    queued: int | None = None,
    dismissed: int | None = None,
) -> Response:
    found, now = overview.work(context.home.status, state, cursor.current), context.home.status.summary()
    blocking = [problem for problem in now["problems"] if problem["name"] in BLOCKING]
    shown = {"queued": queued, "dismissed": dismissed, "unread": len(context.home.inbox.names()), "blocking": blocking}
    return page(request, "work", state=state, work=found, now=now, cursor=cursor, **shown)


@router.post("/work/retry")
def retry(context: Context, only: Annotated[str, Form()] = "") -> Response:
    queued = overview.retry(context.home.database, context.home.audit, context.user.name, only)
    return RedirectResponse(f"/work?queued={queued}", 303)


@router.post("/work/dismiss")
def dismiss(context: Context, only: Annotated[str, Form()] = "") -> Response:
    dismissed = overview.dismiss(context.home.database, context.home.audit, context.user.name, only)
    return RedirectResponse(f"/work?dismissed={dismissed}", 303)


@router.get("/peers")
def peers(request: Request, context: Context, echoed: int = 0) -> Response:
    database = context.home.database
    listed, messages = overview.peers(database, context.home.settings), hl7_outcomes.totals(database)
    return page(request, "peers", peers=listed, echoed=echoed, messages=messages, refusals=contacts.refusals(database))


@router.post("/peers/{place}/echo")
def echo(context: Context, place: int) -> Response:
    overview.echo(context.home.database, context.home.settings, place)
    return RedirectResponse(f"/peers?echoed={place}", 303)


@router.post("/peers/refusals/dismiss")
def dismiss_refusals(context: Context) -> Response:
    context.home.audit("dismissed", context.user.name, count=contacts.dismiss_refusals(context.home.database))
    return RedirectResponse("/peers", 303)
