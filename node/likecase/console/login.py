"""Logging in and out."""

import re
import threading
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from likecase.console.accounts import LONGEST_PASSWORD
from likecase.console.desk import Desk, Visiting
from likecase.console.guessing import WINDOW_SECONDS
from likecase.console.rendering import page

router = APIRouter(include_in_schema=False)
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
    desk: Desk = request.app.state.desk
    name, address = name.strip(), request.client.host if request.client else ""
    if not desk.guesses.admit(name, address):
        return _form(
            request, back, name, f"Too many failed attempts. Try again in {WINDOW_SECONDS // 60} minutes.", 429
        )
    with _hashing:
        session = desk.accounts.log_in(name, password)
    # An unknown name stays out of the log: it may be a password in the wrong field.
    user = desk.accounts.find(name)
    desk.home.audit("logged in" if session else "login refused", user.name if user else "", address=address)
    if not session:
        return _form(request, back, name, "The name or the password is wrong.", 401)
    desk.guesses.forgive(name, address)
    desk.accounts.log_out(request.cookies.get(desk.cookie, ""))
    response = RedirectResponse(back if re.fullmatch(r"(/[A-Za-z0-9-]+)+", back) else "/", 303)
    # Behind a proxy that ends TLS, only the browser knows that it is there.
    secure = request.url.scheme == "https" or request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(desk.cookie, session, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/logout")
def log_out(request: Request, visit: Visiting) -> Response:
    visit.desk.accounts.log_out(request.cookies.get(visit.desk.cookie, ""))
    visit.home.audit("logged out", visit.user.name)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(visit.desk.cookie)
    return response


def _form(request: Request, back: str, name: str, problem: str, status: int) -> Response:
    has_users = bool(request.app.state.desk.accounts.users())
    return page(request, "login", status, back=back, name=name, problem=problem, has_users=has_users)
