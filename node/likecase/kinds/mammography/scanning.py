"""Scans the views of a study for regions that stand out: several at once, and each as soon as it has come."""

from concurrent.futures import Future
from dataclasses import dataclass

from likecase.cases import Box
from likecase.errors import UnusableError
from likecase.kinds.ahead import ArrivingRequest, Workspace
from likecase.kinds.mammography.loading import open_mammogram
from likecase.kinds.mammography.pairing import View
from likecase.kinds.mammography.views import one_of_each_view
from likecase.mammo.patches import Mammogram
from likecase.mammo.proposals import SCORE_THRESHOLD, propose
from likecase.storage.instances import StoredInstance


@dataclass(frozen=True)
class Proposed:
    """A region that stands out, described."""

    box: Box
    score: float
    view: View


Scan = Future[list[Proposed]]
"""Its result raises UnusableError if the image shows no breast."""


def scan_ahead(request: ArrivingRequest) -> None:
    """Start the scan of each new view."""
    workspace, new = request.workspace, {one.version for one in request.new}
    for image in one_of_each_view([one for one in request.sent if one.instance.kind == "mammogram"]):
        if image.version in new and not workspace.get(_key(image)):
            workspace.await_thread(request.give_way)
            with request.opening([image]):
                request.keep(_key(image), _start(workspace, image))


def scan_of(workspace: Workspace, image: StoredInstance) -> Scan:
    """The scan that was started ahead, or else a new one. Raises UnusableError if the image cannot be opened."""
    if started := workspace.get(_key(image)):
        return started
    workspace.await_thread()
    return _start(workspace, image)


def _key(image: StoredInstance) -> tuple[str, str]:
    return "scan", image.version


def _start(workspace: Workspace, image: StoredInstance) -> Scan:
    return workspace.start(_scan, open_mammogram(image), image.instance.laterality, image.instance.view)


def _scan(mammogram: Mammogram, side: str, projection: str) -> list[Proposed]:
    if not (proposals := propose(mammogram)):
        raise UnusableError("no breast was found in it")
    strong = (one for one in proposals if one.score >= SCORE_THRESHOLD)
    return [Proposed(one.box, one.score, View.of(mammogram, one.box, side, projection)) for one in strong]
