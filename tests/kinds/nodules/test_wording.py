from likecase.cases import Match, Result, Vote
from likecase.kinds.nodules.wording import NoduleWording


def test_a_nodule_that_is_benign_without_biopsy_is_not_called_proved():
    followed, sampled = (
        Match(reference="N1", rank=1, score=0.9, label="rated unsuspicious", pathology="benign", certainty=certainty)
        for certainty in ("without biopsy", "biopsy")
    )
    wording = NoduleWording()
    assert [wording.title(followed), wording.title(sampled)] == ["1. Rated unsuspicious", "1. Proved benign"]
    assert "0 proved malignant and 1 benign" in wording.details(Result(vote=Vote(), matches=(followed, sampled)))[-1]
