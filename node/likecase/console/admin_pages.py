"""The pages for running the node."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from likecase.console import overview
from likecase.console.desk import Visiting, admins_only
from likecase.console.rendering import page

router = APIRouter(include_in_schema=False, dependencies=[Depends(admins_only)])


@router.get("/status")
def status(request: Request, visit: Visiting) -> Response:
    now, today = overview.summary(visit.home), date.today()
    charts = {kind: overview.steps(growth, today) for kind, growth in now["growth"].items() if growth}
    return page(request, "status", now=now, charts=charts, node=visit.home.settings.node)


@router.get("/work")
def work(
    request: Request, visit: Visiting, state: overview.WorkState = "failed", cursor: str = "", queued: int | None = None
) -> Response:
    found, now = overview.work(visit.home, state, cursor), overview.summary(visit.home)
    unread = len(visit.home.inbox.names())
    return page(request, "work", state=state, work=found, now=now, cursor=cursor, queued=queued, unread=unread)


@router.post("/work/retry")
def retry(visit: Visiting, only: Annotated[str, Form()] = "") -> Response:
    return RedirectResponse(f"/work?queued={overview.retry(visit.home, visit.user.name, only)}", 303)


@router.get("/peers")
def peers(request: Request, visit: Visiting) -> Response:
    return page(request, "peers", peers=overview.peers(visit.home), echo=None)


@router.post("/peers/{place}/echo")
def echo(request: Request, visit: Visiting, place: int) -> Response:
    return page(request, "peers", echo=overview.echo(visit.home, place), peers=overview.peers(visit.home))
