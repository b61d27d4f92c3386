"""Staff's operations, called with a whole home."""

from likecase.kinds.registry import kind_named
from likecase.operations import cases as correcting
from likecase.operations import importing, verifying


def verify(home):
    return verifying.verify(home.database, home.engine)


def correct(home, reference, label, who, pathology=""):
    correcting.correct(home.learner(), home.audit, reference, label, who, pathology)


def import_regions(home, rows, *progress):
    return importing.import_cases(home.learner(), home.inbox, kind_named("regions"), rows, *progress)


def import_exams(home, rows):
    return importing.import_cases(home.learner(), home.inbox, kind_named("exams"), rows)
