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
from likecase.console import admin_pages, api, image_routes, login, metrics, reading_pages, review, vote_pages
from likecase.console.guard import check_csrf, guard
from likecase.console.image_cache import IDLE_SECONDS
from likecase.console.rendering import failure
from likecase.console.state import AppState, Context
from likecase.errors import LikecaseError
from likecase.pipeline.health import verdict

MAINTENANCE_SECONDS = 60

monitoring = APIRouter()


@monitoring.get("/health")
def health(request: Request) -> Response:
    """200 unless the node has a fault, and then 503. It needs no login, and so names no peer."""
    found = verdict(request.app.state.shared.home.status.health())
    if not found["warnings"]:
        del found["warnings"]
    return JSONResponse(found, 200 if found["healthy"] else 503)


@monitoring.get("/metrics", response_class=Response)
def prometheus_metrics(context: Context) -> Response:
    """Figures for Prometheus."""
    return Response(metrics.exposition(context.home.status), media_type=CONTENT_TYPE_LATEST)


ROUTERS = (
    login.router,
    reading_pages.router,
    image_routes.pages,
    review.pages,
    vote_pages.router,
    admin_pages.router,
    api.router,
    image_routes.api,
    review.api,
    monitoring,
)


def create_app(shared: AppState) -> FastAPI:
    app = FastAPI(
        title="Likecase",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(check_csrf)],
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.shared = shared
    app.middleware("http")(guard)
    for error in (HTTPException, RequestValidationError):
        app.add_exception_handler(error, failure)
    app.mount("/static", StaticFiles(packages=[("likecase.console", "static")]))
    for router in ROUTERS:
        app.include_router(router)
    return app


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Leave signals alone, since the node decides when its console ends."""
        return nullcontext()


def run(shared: AppState, listener: socket, tls: SSLContext | None) -> None:
    """Serve the console on a listening socket, until it has had no caller for long and holds nothing of a user's."""
    config = uvicorn.Config(
        create_app(shared), log_config=None, access_log=False, proxy_headers=False, server_header=False, ws="none"
    )
    config.load()
    config.ssl = tls
    server = _Server(config)
    threading.Thread(target=_warm_up, args=[shared], daemon=True).start()
    threading.Thread(target=_maintain, args=[shared, server], daemon=True).start()
    try:
        server.run([listener])
    finally:
        shared.worker.kill()


def _warm_up(shared: AppState) -> None:
    """Load what the first search needs, once somebody has logged in."""
    shared.in_use.wait()
    with suppress(LikecaseError):
        shared.home.engine.warm_up()
        shared.images.warm_up()


def _maintain(shared: AppState, server: _Server) -> None:
    """Let go of idle images and words each minute, and end the server once it is idle itself."""
    served, last_request = 0, time.monotonic()
    while not server.should_exit:
        time.sleep(MAINTENANCE_SECONDS)
        shared.images.expire()
        shared.searches.expire()
        if server.server_state.total_requests > served or server.server_state.tasks:
            served, last_request = server.server_state.total_requests, time.monotonic()
        server.should_exit = time.monotonic() - last_request > IDLE_SECONDS and shared.searches.is_empty()
