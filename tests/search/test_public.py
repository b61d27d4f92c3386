import pytest

from likecase.demo import objects
from likecase.library.records import State
from likecase.search import public
from likecase.search.voting import ClassCounts
from tests.support.node import ask, cases, list_text, study
from tests.support.nodules import import_nodules, rated_rows, scan, write_table


@pytest.mark.parametrize(
    ("own", "share", "counted"),
    [
        ((0, 0), 1, (1000, 4000)),
        ((5000, 0), 1, (6000, 4000)),
        ((500, 3000), 0.5, (1000, 5000)),
        ((1500, 4000), 0, (1500, 4000)),
    ],
)
def test_public_cases_give_way_only_as_the_site_has_its_own_of_every_class(own, share, counted):
    counts = {"mass": 1000 + own[0], "normal": 4000 + own[1], "mass_public": 1000, "normal_public": 4000}
    found = ClassCounts.of(State(counts=counts), ("mass", "normal"))
    assert (found.public_share, (found.positives, found.negatives)) == (share, counted)


def test_public_cases_are_credited_and_then_passed_over_but_not_deleted(home, tmp_path, monkeypatch):
    rows = [
        row | {"credit": "Open Lungs, CC BY" if place < 4 else ""} for place, row in enumerate(rated_rows(tmp_path, 8))
    ]
    import_nodules(home, write_table(tmp_path / "nodules.csv", rows))

    def answer(asker):
        made, slices = scan(study(asker), 1000)
        return list_text(ask(home, slices[1], objects.drawing(slices[1], [made.box])))

    text = answer("FIRST")
    assert text.count("public case N-") == 4
    assert "Cases marked as public come from Open Lungs, CC BY." in text
    monkeypatch.setattr(public, "LEAST_TO_REPLACE", 2)
    text = answer("SECOND")
    assert (text.count("case N-"), text.count("public")) == (4, 0)
    assert len(cases(home, "nodules")) == 8
