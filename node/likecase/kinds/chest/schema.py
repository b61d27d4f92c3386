"""How exams are stored and counted."""

from likecase.cases import Exam
from likecase.library.schema import CaseSchema, StoredCase


class StoredExam(StoredCase, kw_only=True):
    diagnosis: str = ""


class ExamSchema(CaseSchema[Exam]):
    name = "exams"
    reference_letter = "C"
    case_type = Exam
    stored_type = StoredExam
    inverted_files = ("vectors", "codes", "terms", "findings", "facets")

    def text(self, case: Exam) -> str:
        return case.report or case.diagnosis
