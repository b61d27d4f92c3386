"""Pages from templates, and errors as a page or as JSON."""

import re
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from likecase import __version__, wording
from likecase.clock import local_time
from likecase.errors import LikecaseError, MissingError, StorageError
from likecase.kinds.grounds import describe
from likecase.kinds.registry import all_kinds, kind_named
from likecase.operations.tracing import count_of
from likecase.pipeline.jobs.outcomes import outcome_of
from likecase.settings import describe_invalid

_TITLES = {403: "Not allowed", 404: "Not found", 422: "That cannot be done"}


def _with_code(text: str) -> Markup:
    """Text in which what stands between backticks is set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_templates = Environment(
    loader=PackageLoader("likecase.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"version": __version__, "decision_support": wording.DECISION_SUPPORT}
_templates.globals |= {
    "all_kinds": all_kinds,
    "kind_named": kind_named,
    "count_of": count_of,
    "describe_ground": describe,
}
_templates.filters |= {
    "percent": wording.percent,
    "sentence": wording.sentence,
    "with_code": _with_code,
    "number": "{:,}".format,
    "moment": local_time,
}


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    shared = {"user": request.state.user, "csrf": request.state.csrf, "path": request.scope["path"]}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(shared | values), status)


def is_page(request: Request) -> bool:
    """Whether a browser will show the response, rather than a program or our own script read it."""
    for_programs = request.scope["path"].startswith(("/api/", "/metrics", "/health"))
    return not for_programs and "X-CSRF-Token" not in request.headers


def failure(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HTTPException):
        status, cause, headers = error.status_code, error.detail, error.headers
        if status == 404:
            cause = "there is no such page"
    elif isinstance(error, RequestValidationError):
        status, cause = 422, describe_invalid(error)  # type: ignore[arg-type]
    elif isinstance(error, ClientDisconnect):
        status, cause = 400, "the request was broken off"
    elif isinstance(error, LikecaseError):
        status, cause = {MissingError: 404, StorageError: 503}.get(type(error), 422), str(error)
    else:
        status, cause = 500, outcome_of(error).reason
    if not is_page(request):
        return JSONResponse({"detail": cause}, status, headers)
    return page(request, "error", status, title=_TITLES.get(status, HTTPStatus(status).phrase), cause=cause)
