from likecase.kinds.chest import voting


def test_a_finding_is_measured_against_its_share_of_the_library():
    ballots = [("common", "rare")] * 3 + [("common",)] * 2 + [()] * 5
    rare, common = voting.vote_on_exam(ballots, 100, {"common": 70, "rare": 5}.get).tallies
    assert (rare.term, rare.count, rare.library_share) == ("rare", 3, 0.05)
    assert common.vote < 0.5 < rare.vote
