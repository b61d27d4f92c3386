import threading

from likecase.cases import Exam, Patient
from likecase.kinds.engine import Engine
from likecase.search import fitting
from likecase.search.prepared import PreparedCase
from likecase.settings import Settings
from tests.support.library import region, texture


def found_ids(regions, method):
    return set(regions.search(texture(0), k=1000, method=method).case_ids)


def test_a_replaced_case_keeps_its_reference(tmp_path):
    regions = Engine(tmp_path).regions
    regions.update([region("R", 1)])
    (before,) = regions.search(texture(1)).result.matches
    regions.update([region("R", 1, "mass")])
    (after,) = regions.search(texture(1)).result.matches
    assert (after.reference, after.label) == (before.reference, "mass")


def test_changes_made_during_training_are_in_the_new_generation(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "BATCH", 4)
    regions = Engine(tmp_path).regions
    regions.update([region(f"R{seed}", seed) for seed in range(10)])
    indexed = 0

    def meddle(cases):
        nonlocal indexed
        indexed += cases
        if cases and indexed == 6:
            # One is already in the new generation, one is on its way there, and one has not been reached.
            thread = threading.Thread(target=regions.update, args=([region("new", 50)], ["R1", "R5", "R9"]))
            thread.start()
            thread.join()

    regions.train(meddle)
    expected = {f"R{seed}" for seed in (0, 2, 3, 4, 6, 7, 8)} | {"new"}
    assert found_ids(regions, "encoder") == found_ids(regions, "tree") == expected


def test_searches_run_while_cases_and_generations_change(tmp_path):
    regions = Engine(tmp_path).regions
    regions.update([region(f"R{seed}", seed) for seed in range(10)])
    regions.train()

    def change():
        for seed in range(10, 25):
            regions.update([region(f"R{seed}", seed)], remove=[f"R{seed - 10}"])
            if seed % 5 == 0:
                regions.train()

    writer = threading.Thread(target=change)
    writer.start()
    sizes = [len(found_ids(regions, "fused")) for _ in range(30)]
    writer.join()
    assert set(sizes) == {10}
    assert found_ids(regions, "fused") == {f"R{seed}" for seed in range(15, 25)}


def test_training_falls_due_with_growth_and_with_other_settings(tmp_path):
    regions = Engine(tmp_path).regions
    regions.update([region(f"R{seed}", seed) for seed in range(5)])
    assert not regions.needs_training()
    regions.update([region(f"R{seed}", seed) for seed in range(5, 30)])
    assert regions.needs_training()
    regions.train()
    assert not regions.needs_training()
    assert Engine(tmp_path, Settings().changed("mammography", depth=3)).regions.needs_training()


def test_words_find_reports_of_both_kinds_and_not_those_that_deny_them(tmp_path):
    engine = Engine(tmp_path)
    texts = {"affirms": "There is a pleural effusion.", "denies": "No pleural effusion. Emphysema is seen."}
    engine.exams.update(
        [PreparedCase(Exam(id=name, patient=Patient(name), report=text)) for name, text in texts.items()]
    )
    engine.regions.update([region("breast", 1, "mass", report="Left breast: a spiculated mass. BI-RADS 5.")])

    assert engine.search_reports("pleural effusion").case_ids[0] == "affirms"
    assert engine.search_reports("spiculated mass").case_ids[0] == "breast"
    assert "affirms" not in engine.search_reports("pleural effusion", [Patient("affirms")]).case_ids


def test_training_reads_only_as_much_material_at_once_as_a_batch_may_hold(tmp_path, monkeypatch):
    regions = Engine(tmp_path).regions
    stored = [region(f"R{seed}", seed) for seed in range(9)]
    regions.update(stored)
    monkeypatch.setattr(fitting, "BATCH_BYTES", 2 * min(len(one.material) for one in stored))
    prepared, sizes = regions.prepared, []
    monkeypatch.setattr(
        regions, "prepared", lambda cases, some, **more: sizes.append(len(some)) or prepared(cases, some, **more)
    )
    regions.train()
    assert max(sizes) == 2
    assert len(found_ids(regions, "tree")) == 9


def test_training_stores_the_terms_of_a_changed_terminology(tmp_path):
    (own := tmp_path / "own.toml").write_text('language = "en"\n[finding]\nemphysema = "zorb"\n')
    Engine(tmp_path / "library").exams.update([PreparedCase(Exam(id="E", patient=Patient("P"), report="Zorb."))])
    exams = Engine(tmp_path / "library", Settings().changed("text", terminologies=[str(own)])).exams
    exams.train()
    with exams.transaction() as cases:
        record = cases.by_id("E")
    assert (record.terms.terminology, record.terms.findings) == (exams.reader.name, ("emphysema",))


def test_a_model_that_is_stored_in_parts_is_read_and_copied_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("likecase.library.generations.MODEL_PART_BYTES", 100)
    monkeypatch.setattr("likecase.library.files.COMMIT_BYTES", 1000)
    engine = Engine(tmp_path)
    engine.regions.update([region(f"R{seed}", seed) for seed in range(5)])
    engine.regions.train()
    with engine.store.temporary_copy() as folder:
        assert Engine(folder).regions.search(texture(3), k=1, method="tree").case_ids == ("R3",)
