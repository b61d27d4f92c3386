"""What a request works with: the things that all share, and the user who makes it."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, HTTPException, Query, Request
from pydantic import AfterValidator, BaseModel, Field

from likecase.console.accounts import Accounts
from likecase.console.image_cache import ImageCache
from likecase.console.login_throttle import LoginThrottle
from likecase.console.open_images import OpenImage
from likecase.console.recent_searches import RecentSearches
from likecase.console.studies import StudyBrowser
from likecase.kinds.registry import all_kinds
from likecase.operations.cases import correct
from likecase.pipeline.handlers import home_worker
from likecase.pipeline.home import Home
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.storage.accounts import User
from likecase.storage.digests import study_tag

if TYPE_CHECKING:
    from likecase.console.case_browser import CaseBrowser
    from likecase.console.case_search import CaseSearch


class AppState:
    """What all requests share."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.accounts = Accounts(home.database)
        self.throttle = LoginThrottle()
        self.searches = RecentSearches()
        self.worker = home_worker(home, "console")
        self.images = ImageCache(home.database, self.worker)
        self.in_use = threading.Event()
        """Set once a user has asked for more than the metrics."""
        self.cookie = f"likecase-{home.settings.console.port}"
        """The session cookie's name. Browsers share cookies between ports, so each node names its own."""


@dataclass(frozen=True)
class RequestContext:
    """One request's user, and the parts that work on her behalf."""

    shared: AppState
    user: User

    @property
    def home(self) -> Home:
        return self.shared.home

    @property
    def cases(self) -> "CaseBrowser":
        from likecase.console.case_browser import CaseBrowser  # A console that only answers /health stays small.

        home = self.home
        return CaseBrowser(home.database, home.engine, home.settings.console, home.audit, self.user.name)

    @property
    def studies(self) -> StudyBrowser:
        home = self.home
        return StudyBrowser(home.database, home.store, home.settings, home.audit, self.user.name)

    @property
    def search(self) -> "CaseSearch":
        from likecase.console.case_search import CaseSearch  # It is as large.

        return CaseSearch(self.home.database, self.home.engine, self.home.audit, self.user.name)

    def open(self, key: str) -> OpenImage:
        return self.shared.images.open(key, self.user.name)

    def show(self, key: str, *, afresh: bool = False) -> OpenImage:
        """Open an image for the user to see, which is audited."""
        image = self.shared.images.open(key, self.user.name, afresh=afresh)
        study = study_tag(image.stored.instance.study_uid) if image.stored else "upload"
        self.home.audit("opened", self.user.name, study=study)
        return image

    def correct(self, reference: str, label: str | None, pathology: str = "") -> None:
        """Correct a case in the worker, since learning from the patient's evidence anew may open her images."""
        self.shared.worker.call(_correct, reference, label, self.user.name, pathology)


def _correct(home: Home, heartbeat: Heartbeat, reference: str, label: str | None, who: str, pathology: str) -> None:
    correct(home.learner(), home.audit, reference, label, who, pathology)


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


async def _context(request: Request) -> RequestContext:
    return RequestContext(request.app.state.shared, request.state.user)


Context = Annotated[RequestContext, Depends(_context)]
Filtering = Annotated[Filters, Query()]


async def admins_only(context: Context) -> None:
    if context.user.role != "admin":
        raise HTTPException(403, "this needs the role admin")
