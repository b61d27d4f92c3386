from likecase.cases import Box, Match, Patient, Result, Vote
from likecase.kinds.nodules.schema import Nodule, NoduleSchema
from likecase.kinds.nodules.wording import NoduleWording


def test_a_nodule_that_is_benign_without_biopsy_is_not_called_proved():
    followed, sampled = (
        Match(reference="N1", rank=1, score=0.9, label="rated unsuspicious", pathology="benign", certainty=certainty)
        for certainty in ("without biopsy", "biopsy")
    )
    wording = NoduleWording()
    assert [wording.title(followed), wording.title(sampled)] == ["1. Rated unsuspicious", "1. Proved benign"]
    assert "0 proved malignant and 1 benign" in wording.details(Result(vote=Vote(), matches=(followed, sampled)))[-1]


def test_the_status_counts_as_proved_only_what_a_biopsy_proved():
    nodules = (
        Nodule(id="1", patient=Patient("A"), box=Box(0, 0, 9, 9), pathology="benign", certainty=certainty)
        for certainty in ("without biopsy", "biopsy")
    )
    assert list(map(NoduleSchema().outcomes, nodules)) == [(), ("benign",)]
