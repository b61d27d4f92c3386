def test_the_page_and_the_status_show_each_votes_record_with_its_curves(site, api):
    record = api.get("/api/status").json()["votes"]["regions"]["mass"]
    assert (record["given"], record["shipped_calibration"], record["roc"][-1]) == (True, True, [1, 1])
    page = site.logged_in("rae").get("/votes").text
    assert record["summary"] in page
    assert page.count("<polyline") == 2
    assert "No vote has been measured here yet" in page  # The two chest exams.


def test_a_gallery_states_the_votes_record_and_shows_every_voter(site, api):
    gallery = api.get(f"/api/cases/{site.references('P2', 'mass')[0]}/similar").json()
    assert "shipped calibration" in gallery["details"][0]
    assert len(gallery["cards"]) >= gallery["vote"]["voters"] > 0
