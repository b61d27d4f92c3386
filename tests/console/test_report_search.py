import pytest

from likecase.cases import Exam, Patient
from likecase.console.case_search import CaseSearch
from likecase.search.prepared import PreparedCase
from tests.support.node import make_home

REPORTS = {
    "plain": "The heart is normal. There is a left pleural effusion. No pneumothorax is seen. The bones are intact.",
    "both": "There is a pleural effusion and a pneumothorax.",
    "suspected": "There is a pleural effusion. Possible pneumothorax.",
    "nodule": "There is a pleural effusion. There is a spiculated nodule in the right lung.",
    "odd": "There is a pleural effusion and a zebra.",
}


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("reports") / "home")
    home.engine.exams.update([PreparedCase(Exam(id=n, patient=Patient(n), report=text)) for n, text in REPORTS.items()])
    return CaseSearch(home.database, home.engine, home.audit, "tester").like_words


@pytest.mark.parametrize(
    ("words", "left_out"),
    [
        ("pleural effusion", set()),
        ("pleural effusion, no pneumothorax", {"both", "suspected"}),
        ("effusion without nodules", {"nodule"}),
        ("Pleural effusion. No zebra.", {"odd"}),
        ("right pleural effusion, no left pleural effusion", set()),
    ],
)
def test_what_a_query_denies_is_excluded(search, words, left_out):
    cards = search(words).cards
    assert {card.report for card in cards} == {text for name, text in REPORTS.items() if name not in left_out}
    assert [card.rank for card in cards] == list(range(1, len(cards) + 1))


def test_a_hit_marks_the_sentences_that_match_and_says_how_the_query_was_read(search):
    gallery = search("pleural effusion, no pneumothorax")
    assert (gallery.understood.sought, gallery.understood.excluded) == (("pleural effusion",), ("pneumothorax",))
    (card,) = [card for card in gallery.cards if card.report == REPORTS["plain"]]
    assert {one.text: one.terms for one in card.passages if one.terms} == {
        "There is a left pleural effusion.": ("pleural effusion",),
        "No pneumothorax is seen.": ("no pneumothorax",),
    }
