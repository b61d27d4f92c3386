"""Commands that erase a patient or a study, and that let her be learnt again."""

from functools import partial
from typing import Annotated

import typer

from likecase.cases import Patient
from likecase.cli.context import open_home, user
from likecase.cli.output import say, warn
from likecase.errors import LikecaseError

PatientId = Annotated[str, typer.Option(metavar="ID", help="A patient ID.", show_default=False)]
Issuer = Annotated[
    str | None, typer.Option(help='Its issuer, where several use the ID. "" is the ID with none.', show_default=False)
]
StudyUid = Annotated[str, typer.Option(metavar="UID", help="A Study Instance UID.", show_default=False)]


def forget(context: typer.Context, patient: PatientId = "", issuer: Issuer = None, study: StudyUid = "") -> None:
    """Erase a patient or a study from every file of the home, and learn from neither again."""
    from likecase.pipeline.erasure import Eraser
    from likecase.pipeline.node import drain

    patient, study = _one_of(patient, study)
    home = open_home(context)
    eraser = Eraser(
        home.database, home.engine, home.audit, partial(drain, home, learn=False), relearn=home.learner().relearn
    )
    if patient:
        erased = eraser.erase_patient(Patient(patient, (issuer or "").strip()), user(), exact=issuer is not None)
    else:
        erased = eraser.erase_study(study, user())
    if erased.namesakes:
        warn('Records with this ID and no issuer remain. If they are hers, run the command again with --issuer "".')
    if not erased.found:
        raise LikecaseError("no object or case is held under that ID")
    counts = f"Erased {erased.objects} received objects and {erased.cases} cases."
    say(f"{counts if erased.objects + erased.cases else 'The erasure is complete.'} Earlier backups still hold them.")


def allow(context: typer.Context, patient: PatientId = "", issuer: Issuer = None, study: StudyUid = "") -> None:
    """Let the node learn again from an erased patient or study, once it is sent again."""
    from likecase.storage import exclusions

    patient, study = _one_of(patient, study)
    home = open_home(context)
    names = exclusions.names_of_patient(Patient(patient, (issuer or "").strip()))
    with home.database.transaction():
        if not exclusions.lift(home.database, names if patient else [exclusions.study_name(study)]):
            raise LikecaseError("nothing was erased under that ID: give the same options as to `likecase forget`")
        home.audit("allowed", user())
    say("It will be learnt from when it is next sent, imported or backfilled with --again.")


def _one_of(patient: str, study: str) -> tuple[str, str]:
    if bool(patient.strip()) == bool(study.strip()):
        raise LikecaseError("give either --patient ID or --study UID")
    return patient.strip(), study.strip()
