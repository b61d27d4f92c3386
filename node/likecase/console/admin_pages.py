"""The pages for running the node."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from likecase.console import overview
from likecase.console.rendering import page
from likecase.console.state import Context, admins_only

router = APIRouter(include_in_schema=False, dependencies=[Depends(admins_only)])


@router.get("/status")
def status(request: Request, context: Context) -> Response:
    now, today = overview.summary(context.home.status, context.home.settings), date.today()
    charts = {kind: overview.steps(growth, today) for kind, growth in now["growth"].items() if growth}
    return page(request, "status", now=now, charts=charts, node=context.home.settings.node)


@router.get("/work")
def work(
    request: Request,
    context: Context,
    state: overview.WorkState = "failed",
    cursor: str = "",
    queued: int | None = None,
) -> Response:
    found = overview.work(context.home.status, state, cursor)
    now = overview.summary(context.home.status, context.home.settings)
    unread = len(context.home.inbox.names())
    return page(request, "work", state=state, work=found, now=now, cursor=cursor, queued=queued, unread=unread)


@router.post("/work/retry")
def retry(context: Context, only: Annotated[str, Form()] = "") -> Response:
    queued = overview.retry(context.home.database, context.home.audit, context.user.name, only)
    return RedirectResponse(f"/work?queued={queued}", 303)


@router.get("/peers")
def peers(request: Request, context: Context) -> Response:
    return page(request, "peers", peers=overview.peers(context.home.database, context.home.settings), echo=None)


@router.post("/peers/{place}/echo")
def echo(request: Request, context: Context, place: int) -> Response:
    return page(
        request,
        "peers",
        echo=overview.echo(context.home.settings, place),
        peers=overview.peers(context.home.database, context.home.settings),
    )
