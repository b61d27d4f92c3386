"""Checks each request's source, user and size before its route runs. A route is closed unless it is listed here."""

import hashlib
import hmac
import ipaddress
import socket
from urllib.parse import quote, urlsplit

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.middleware.base import RequestResponseEndpoint

from likecase.console.rendering import failure, is_page
from likecase.console.state import AppState
from likecase.settings import ConsoleSettings
from likecase.storage.accounts import User

OPEN_PATHS, STATIC = ("/login", "/health"), "/static/"
UPLOAD_PATH = "/api/images"
UPLOAD_MB, BODY_MB = 256, 2
_READING = ("GET", "HEAD")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    shared: AppState = request.app.state.shared
    path = request.scope["path"]
    request.state.user, request.state.csrf = None, ""
    try:
        _check_source(request, shared.home.settings.console)
        if path in OPEN_PATHS or path.startswith(STATIC) or await run_in_threadpool(_identify, request, shared):
            _check_size(request, UPLOAD_MB if path == UPLOAD_PATH else BODY_MB)
            response = await call_next(request)
        elif is_page(request):
            response = RedirectResponse(_login_address(request), 303)
        else:
            raise HTTPException(401, "log in again, or send a valid token", {"WWW-Authenticate": "Bearer"})
    except Exception as error:
        response = failure(request, error)
    response.headers.update({**_HEADERS, "Cache-Control": "no-cache" if path.startswith(STATIC) else "no-store"})
    return response


async def check_csrf(request: Request) -> None:
    """Refuse a session's change that lacks our pages' secret. A browser sends the cookie for any site."""
    if request.method not in _READING and request.state.csrf:
        sent: object = request.headers.get("X-CSRF-Token")
        if not sent and (sent := (await request.form()).get("csrf")) and request.scope["path"] == "/logout":
            return  # An old tab has an earlier session's secret, and its user must not be left logged in.
        if not hmac.compare_digest(str(sent).encode(errors="replace"), request.state.csrf.encode()):
            raise HTTPException(403, "the page is out of date: load it again")


def _login_address(request: Request) -> str:
    """The login page, which leads on to the page that was wanted, or back to the one whose form was sent."""
    wanted = urlsplit(str(request.url) if request.method in _READING else request.headers.get("Referer", "/"))
    back = wanted.path + (wanted.query and f"?{wanted.query}")
    return "/login" if back == "/" or request.scope["path"] == "/logout" else f"/login?next={quote(back)}"


def _identify(request: Request, shared: AppState) -> User | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        request.state.user = shared.accounts.holder(token.strip(), "token")
    elif session := request.cookies.get(shared.cookie):
        request.state.user = shared.accounts.holder(session, "session")
        request.state.csrf = hashlib.sha256(f"csrf {session}".encode()).hexdigest()
    if request.state.user and request.scope["path"] != "/metrics":
        shared.in_use.set()
    return request.state.user


def _check_source(request: Request, settings: ConsoleSettings) -> None:
    host = request.headers.get("Host", "").lower()
    if not _is_ours(host, settings):
        raise HTTPException(421, "the console does not know this host name: add it to console.names in the settings")
    origin = request.headers.get("Origin")
    if request.method not in _READING and origin is not None and origin.lower().partition("://")[2] != host:
        raise HTTPException(403, "the request came from another site")


def _is_ours(host: str, settings: ConsoleSettings) -> bool:
    """Whether a Host header names this console. This stops DNS rebinding, to which an address is not open."""
    names = {name.lower() for name in ("localhost", socket.gethostname(), settings.host, *settings.names)}
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def _check_size(request: Request, megabytes: int) -> None:
    if "Transfer-Encoding" in request.headers:
        raise HTTPException(411, "the request needs a Content-Length")
    if int(request.headers.get("Content-Length", 0)) > megabytes << 20:
        raise HTTPException(413, f"it is past the limit of {megabytes} MB")
