"""Answers a chest CT series."""

from likecase.kinds.answering import SearchRequest
from likecase.kinds.chest.features import describe_exam
from likecase.storage.instances import files


def search_series(request: SearchRequest) -> None:
    """Search for the exam that the request's slices belong to. A few key slices stand for their whole series."""
    series = {one.instance.series_uid for one in request.of_kind("ct")}
    whole = [one for one in request.others if one.instance.kind == "ct" and one.instance.series_uid in series]
    with request.opening(whole):
        described = describe_exam(files(whole))
    request.add(request.indexes["exams"].search(described, request.asker, pictures=True))
