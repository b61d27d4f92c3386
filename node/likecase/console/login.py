"""Logging in and out."""

import re
import threading
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from likecase.console.accounts import LONGEST_PASSWORD
from likecase.console.login_throttle import WINDOW_SECONDS
from likecase.console.rendering import page
from likecase.console.state import AppState, Context

router = APIRouter(include_in_schema=False)
_OWN_PAGE = re.compile(r"(/[A-Za-z0-9-]+)+(\?[A-Za-z0-9%&=+._~-]*)?")
_hashing = threading.Semaphore(2)
"""Each hash takes 64 MB."""


@router.get("/login")
def form(request: Request, back: Annotated[str, Query(alias="next")] = "") -> Response:
    return _form(request, back, "", "", 200)


@router.post("/login")
def log_in(
    request: Request,
    name: Annotated[str, Form(max_length=LONGEST_PASSWORD)] = "",
    password: Annotated[str, Form(max_length=LONGEST_PASSWORD)] = "",
    back: Annotated[str, Form()] = "",
) -> Response:
    shared: AppState = request.app.state.shared
    name, address = name.strip(), request.client.host if request.client else ""
    if not shared.throttle.admit(name, address, shared.accounts.password_version(name)):
        return _form(
            request, back, name, f"Too many failed attempts. Try again in {WINDOW_SECONDS // 60} minutes.", 429
        )
    with _hashing:
        session = shared.accounts.log_in(name, password)
    # An unknown name stays out of the log: it may be a password in the wrong field.
    user = shared.accounts.find(name)
    shared.home.audit("logged in" if session else "login refused", user.name if user else "", address=address)
    if not session:
        return _form(request, back, name, "The name or the password is wrong.", 401)
    shared.throttle.clear(name, address)
    shared.accounts.log_out(request.cookies.get(shared.cookie, ""))
    response = RedirectResponse(back if _OWN_PAGE.fullmatch(back) else "/", 303)
    # Behind a proxy that ends TLS, only the browser knows that it is there.
    secure = request.url.scheme == "https" or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(shared.cookie, session, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/logout")
def log_out(request: Request, context: Context) -> Response:
    context.shared.accounts.log_out(request.cookies.get(context.shared.cookie, ""))
    context.home.audit("logged out", context.user.name)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(context.shared.cookie)
    return response


def _form(request: Request, back: str, name: str, problem: str, status: int) -> Response:
    has_users = bool(request.app.state.shared.accounts.users())
    return page(request, "login", status, back=back, name=name, problem=problem, has_users=has_users)
