import numpy as np
import pytest
from msgspec.structs import replace

from likecase.cases import Tally, Vote
from likecase.search.calibration import Trial, calibrate, measure
from likecase.search.vote_records import NO_SKILL, UNMEASURED, VoteRecords, logistic
from likecase.wording import record_line


def trials(count, separation, *, boast=1, share=0.5, seed=0, seen=False, each=1):
    """Votes whose true log-odds at equal class weights are known, and are stated `boast` times as large."""
    random = np.random.default_rng(seed)
    truths = random.random(count) < share
    odds = separation * (random.normal(size=count) + np.where(truths, separation, -separation) / 2)
    votes = [logistic(boast * one) if separation else random.random() for one in odds]
    return [Trial(vote, bool(truths[n]), f"{seed}-{n}", seen) for n, vote in enumerate(votes) for _ in range(each)]


SHIPPED = {"mass": replace(calibrate(trials(100, 2.3)), shipped=True)}


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_a_boastful_vote_is_brought_down_to_its_worth_whatever_the_mix(share):
    calibration = calibrate(trials(4000, 1.2, boast=3, share=share))
    assert [calibration(logistic(3 * odds)) for odds in (-2, 0, 2)] == pytest.approx([0.12, 0.5, 0.88], abs=0.05)


def test_few_patients_cannot_make_a_vote_certain_however_many_cases_they_have():
    calibration = calibrate(trials(20, 6, each=50))
    assert 0.04 < calibration(0) < 0.5 < calibration(1) < 0.96


@pytest.mark.parametrize(("patients", "each"), [(30, 1), (30, 20), (300, 1)])
def test_of_many_votes_on_random_labels_none_is_given(patients, each):
    records = measure({f"finding {n}": trials(patients, 0, seed=n, each=each) for n in range(30)})
    assert len(records) == 30
    assert not any(record.given for record in records.values())


def test_the_shipped_calibration_serves_until_the_library_has_more_unseen_patients():
    def calibration(unseen):
        record = measure({"mass": trials(500, 6, seen=True, seed=1) + trials(unseen, 2.3)}, SHIPPED)["mass"]
        assert record.given
        assert record.flattered == record.calibration.shipped
        return record.calibration

    assert calibration(0) == calibration(60) == SHIPPED["mass"]
    assert calibration(300) == calibrate(trials(300, 2.3))


def test_a_shipped_vote_is_given_in_a_young_library_only_if_it_works_there():
    assert measure({"mass": trials(14, 2.3, seed=3)}, SHIPPED)["mass"].given
    assert not measure({"mass": trials(40, 0, seen=True)}, SHIPPED)["mass"].given


def test_a_vote_without_a_good_record_is_not_given():
    raw = Vote((Tally("mass", 0.9, 9, 0.5), Tally("normal", 0.1, 1, 0.5)), 10)
    assert VoteRecords({}, {}).between_classes(raw) == Vote(abstention=UNMEASURED)
    assert VoteRecords(measure({"mass": trials(99, 0)}), SHIPPED).between_classes(raw) == Vote(abstention=NO_SKILL)
    assert sum(tally.vote for tally in VoteRecords({}, SHIPPED).between_classes(raw).tallies) == pytest.approx(1)


def test_the_record_counts_the_cases_with_about_the_same_vote():
    past = [Trial(0.02, n < 5, f"low {n}") for n in range(61)] + [Trial(0.9, n < 50, f"high {n}") for n in range(60)]

    def line(records):
        return record_line(records.calibrated(Tally("mass", 0.03, 1, 0.5)), "masses", "was a cancer", "were cancers")

    assert line(VoteRecords(measure({"mass": past}), {})) == "Of 61 masses here with a vote this low, 5 were cancers"
    assert "shipped calibration" in line(VoteRecords({}, SHIPPED))
