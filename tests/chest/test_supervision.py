from likecase.chest import supervision


def test_a_library_too_large_to_take_whole_is_fitted_on_its_reported_exams_first(monkeypatch):
    monkeypatch.setattr(supervision, "MAX_EXAMS", 5)
    rows = supervision.training_rows(row % 10 == 0 for row in range(30))
    assert rows == sorted(set(rows))
    assert len(rows) == 5
    assert {0, 10, 20} < set(rows)
    assert supervision.training_rows([False, True, False]) == [0, 1, 2]
