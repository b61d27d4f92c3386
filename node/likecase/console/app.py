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
from likecase.console.rendering import failure
from likecase.console.state import AppState, Context, RequestContext
from likecase.errors import LikecaseError
from likecase.pipeline.health import verdict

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
    """Serve the console on a listening socket until the process ends."""
    threading.Thread(target=_maintain, args=[shared], daemon=True).start()
    config = uvicorn.Config(
        create_app(shared), log_config=None, access_log=False, proxy_headers=False, server_header=False, ws="none"
    )
    config.load()
    config.ssl = tls
    _Server(config).run([listener])


def _maintain(shared: AppState) -> None:
    """Load what the first search needs once there is a user, and then let go of idle images and words each minute."""
    while not (users := shared.accounts.users()):
        time.sleep(2)
    with suppress(LikecaseError):
        RequestContext(shared, users[0]).search.engine.warm_up()
        shared.images.warm_up()
    while True:
        time.sleep(60)
        shared.images.expire()
        shared.searches.expire()
