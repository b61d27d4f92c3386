"""What a request works with: the things that all share, and the user who makes it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, HTTPException, Query, Request
from pydantic import AfterValidator, BaseModel, Field

from likecase.cases import Box
from likecase.console.accounts import Accounts
from likecase.console.guessing import Guesses
from likecase.console.lightbox import Film, Lightbox
from likecase.console.views import Gallery
from likecase.kinds.registry import all_kinds
from likecase.operations.cases import correct
from likecase.pipeline.handlers import home_worker
from likecase.pipeline.home import Home
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.storage.accounts import User
from likecase.storage.digests import study_tag

if TYPE_CHECKING:
    from likecase.console.finder import Finder


class Desk:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.accounts = Accounts(home.database)
        self.guesses = Guesses()
        self.worker = home_worker(home, "console")
        self.lightbox = Lightbox(home.database, self.worker)
        self.cookie = f"likecase-{home.settings.console.port}"
        """Browsers share cookies between ports, so each node on a computer names its own."""


@dataclass(frozen=True)
class Visit:
    desk: Desk
    user: User

    @property
    def home(self) -> Home:
        return self.desk.home

    @property
    def finder(self) -> "Finder":
        """Imported on first use, so that a console which only answers /health stays small."""
        from likecase.console.finder import Finder

        return Finder(self.home, self.user.name)

    def film(self, key: str) -> Film:
        return self.desk.lightbox.film(key, self.user.name)

    def show(self, key: str) -> Film:
        film = self.film(key)
        study = study_tag(film.held.instance.study_uid) if film.held else "upload"
        self.home.audit("opened", self.user.name, study=study)
        return film

    def search(self, key: str, box: Box) -> Gallery:
        return self.finder.like_box(key, self.film(key), box)

    def correct(self, reference: str, label: str | None) -> None:
        """Correct a case in the worker, since learning from the patient's evidence anew may open her images."""
        self.desk.worker.call(_correct, reference, label, self.user.name)


def _correct(home: Home, heartbeat: Heartbeat, reference: str, label: str | None, who: str) -> None:
    correct(home.learner(), home.audit, reference, label, who)


def _known_kind(name: str) -> str:
    if name not in (names := [kind.name for kind in all_kinds()]):
        raise ValueError(f"should be one of: {', '.join(names)}")
    return name


class Filters(BaseModel, extra="allow"):
    """Which cases to list. Each further parameter is one of the filters that the listing's `facets` names."""

    kind: Annotated[str, AfterValidator(_known_kind)] = all_kinds()[0].name
    before: Annotated[int | None, Field(ge=0, le=2**32)] = None

    def wanted(self) -> dict[str, str]:
        given = self.model_extra or {}
        return {name: str(given[name]) for kind in all_kinds() for name in kind.filters if given.get(name)}


async def _visit(request: Request) -> Visit:
    return Visit(request.app.state.desk, request.state.user)


Visiting = Annotated[Visit, Depends(_visit)]
Filtering = Annotated[Filters, Query()]


async def admins_only(visit: Visiting) -> None:
    if visit.user.role != "admin":
        raise HTTPException(403, "this needs the role admin")
