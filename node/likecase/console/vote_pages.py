"""The page that shows what each vote has proved to be worth."""

from fastapi import APIRouter, Request, Response

from likecase.console.rendering import page
from likecase.console.state import Context
from likecase.kinds.registry import all_kinds
from likecase.search.vote_records import read_records

router = APIRouter(include_in_schema=False)


@router.get("/votes")
def votes(request: Request, context: Context) -> Response:
    records = {}
    for kind in all_kinds():
        with context.home.store.transaction(kind.name) as cases:
            if cases.state.count():
                records[kind] = sorted(read_records(cases).items(), key=lambda item: (not item[1].given, -item[1].auc))
    return page(request, "votes", records=records)
