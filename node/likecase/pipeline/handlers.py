"""What a worker does with a home. Each kind of job imports only what it needs, so that its process starts quickly."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from likecase.pipeline.home import Home
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.jobs.memory import import_without, private_megabytes, release_memory
from likecase.pipeline.jobs.worker import Worker
from likecase.pipeline.learning.changes import recording_changes
from likecase.settings import Settings
from likecase.storage.jobs import AnswerStudy, Failure, FinishErasure, LearnPatient, Retry, Subject, TrainKind

_NICENESS = {"intake": 1, "learn": 5, "train": 8}
"""Requests go first."""


def home_worker(home: Home, name: str) -> Worker[Home]:
    """A worker whose calls get this home, as opened in its process."""
    opening = partial(prepare, home.path, home.settings, name)
    return Worker(name, home.settings.limits, opening, _NICENESS.get(name, 0), partial(rest, name))


def prepare(path: Path, settings: Settings, name: str) -> Home:
    """Open the home in a worker's process, and load what its jobs need."""
    home = Home(path, settings)
    home.open()
    import_without("pydicom", "requests", "tqdm")  # They only download its examples.
    if name == "intake":
        import likecase.pipeline.ingest.intake
    elif name == "answer":
        import_without("numba.np.arraymath", "scipy.linalg")  # Only for np.correlate, which no kernel calls.
        import likecase.pipeline.answering.answerer

        home.engine.warm_up()
    elif name in ("learn", "train"):
        import likecase.pipeline.learning.learner  # noqa: F401
    return home


def rest(name: str, home: Home) -> None:
    """Let go of what an idle worker no longer needs."""
    if name != "intake" and (name != "answer" or home.engine.workspace.expire()):
        from likecase.dicom.reading.series import forget_headers

        forget_headers()


def weigh(home: Home, heartbeat: Heartbeat) -> float:
    """The megabytes of private memory that this process needs."""
    release_memory()
    return private_megabytes()


def admit(home: Home, heartbeat: Heartbeat, names: Sequence[str], refusal: str = "") -> None:
    """Admit files of the inbox. With a `refusal`, they are set aside for that reason."""
    from likecase.pipeline.ingest.intake import Intake

    Intake(home.database, home.settings, home.audit).admit(names, heartbeat, refusal)


def admit_unread(home: Home, name: str, reason: str) -> None:
    """Set aside a file of the inbox that is not safe to open."""
    from likecase.pipeline.ingest.intake import Intake

    Intake(home.database, home.settings, home.audit).admit_unread(name, reason)


def run_job(home: Home, heartbeat: Heartbeat, subject: Subject) -> Retry | Failure | None:
    """Answer, learn, train or finish an erasure."""
    if isinstance(subject, AnswerStudy):
        from likecase.pipeline.answering.answerer import Answerer

        answerer = Answerer(home.database, home.inbox, home.engine, home.settings, home.audit, heartbeat)
        return answerer.answer(subject)
    if isinstance(subject, LearnPatient):
        with recording_changes(home.database, home.store, subject.patient_id):
            return home.learner(heartbeat).learn(subject.patient_id)
    if isinstance(subject, FinishErasure):
        from likecase.pipeline.erasure import Eraser

        Eraser(
            home.database, home.engine, home.audit, heartbeat=heartbeat, relearn=home.learner(heartbeat).relearn
        ).finish()
        return None
    assert isinstance(subject, TrainKind)
    from likecase.pipeline.learning.retraining import train

    train(home.engine, home.pool, subject.case_kind, heartbeat)
    return None
