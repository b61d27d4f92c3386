"""The web application, and the server that runs it."""

import threading
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from socket import socket
from ssl import SSLContext

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from likecase import __version__
from likecase.console import admin_pages, api, login, metrics, overview, reading_pages
from likecase.console.desk import Desk, Visit, Visiting
from likecase.console.guard import check_csrf, guard
from likecase.console.rendering import failure
from likecase.errors import LikecaseError
from likecase.pipeline.home import Home

monitoring = APIRouter()


@monitoring.get("/health")
def health(request: Request) -> Response:
    """200 if the node runs and has room, and otherwise 503. It needs no login."""
    faults = overview.faults(request.app.state.desk.home)
    return JSONResponse({"healthy": not faults, "faults": faults}, 503 if faults else 200)


@monitoring.get("/metrics", response_class=Response)
def prometheus_metrics(visit: Visiting) -> Response:
    """Figures for Prometheus."""
    return Response(metrics.exposition(visit.home), media_type=CONTENT_TYPE_LATEST)


ROUTERS = (login.router, reading_pages.router, admin_pages.router, api.router, monitoring)


def create_app(desk: Desk) -> FastAPI:
    app = FastAPI(
        title="Likecase",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(check_csrf)],
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.desk = desk
    app.middleware("http")(guard)
    for error in (HTTPException, RequestValidationError):
        app.add_exception_handler(error, failure)
    app.mount("/static", StaticFiles(packages=[("likecase.console", "static")]))
    for router in ROUTERS:
        app.include_router(router)
    return app


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """The node decides when its console ends."""
        return nullcontext()


def run(home: Home, listener: socket, tls: SSLContext | None) -> None:
    desk = Desk(home)
    threading.Thread(target=_keep_house, args=[desk], daemon=True).start()
    config = uvicorn.Config(
        create_app(desk), log_config=None, access_log=False, proxy_headers=False, server_header=False, ws="none"
    )
    config.load()
    config.ssl = tls
    _Server(config).run([listener])


def _keep_house(desk: Desk) -> None:
    """Once somebody can log in, load what her first search needs. Then let go of idle images."""
    while not (users := desk.accounts.users()):
        time.sleep(2)
    with suppress(LikecaseError):
        Visit(desk, users[0]).finder.home.engine.warm_up()
        desk.lightbox.warm_up()
    while True:
        time.sleep(60)
        desk.lightbox.expire()
