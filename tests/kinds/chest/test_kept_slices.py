"""Exams that an earlier release or an earlier descriptor stored."""

import numpy as np

from likecase.demo import objects, phantoms
from likecase.kinds.chest.features import renewed_material, unpack_description
from likecase.library.generations import pack_arrays, unpack_arrays
from likecase.search.prepared import PreparedCase
from tests.support.node import ask, expire, list_text, make_home, records, study, teach
from tests.support.peers import HOST, free_port


def material(home):
    (record,) = records(home, "exams")
    with home.store.transaction("exams") as cases:
        return cases.material(record.number)


def test_an_exam_without_kept_slices_stays_searchable_until_it_is_fetched_again(tmp_path):
    home = make_home(
        tmp_path / "home", peers=[{"ae_title": "PACS", "host": HOST, "port": free_port(), "fetch": "move"}]
    )
    series = objects.ct_series(study("OLD"), phantoms.chest(1)[0])
    teach(home, *series)
    (record,), arrays = records(home, "exams"), unpack_arrays(material(home))
    old = {name: arrays[name] for name in ("features", "layout", "vois", "picture_layouts", "picture_opacities")}
    old["pictures"] = np.zeros((12, 256, 256), np.uint8)
    home.engine.exams.update([PreparedCase(record.case, record.source.removesuffix("/kept"), pack_arrays(old))])
    expire(home)

    home.learner().relearn("OLD")

    assert home.database.run("SELECT count(*) FROM jobs WHERE kind = 'fetch'")[0][0] == 1
    assert record.reference in list_text(ask(home, *objects.ct_series(study("NEW"), phantoms.chest(2)[0])))
    teach(home, *series)
    assert unpack_description(material(home)).keeps_slices
    assert [one.reference for one in records(home, "exams")] == [record.reference]


def test_a_later_descriptor_is_applied_to_the_kept_slices_once(home):
    teach(home, *objects.ct_series(study("OLD"), phantoms.chest(1)[0]))
    earlier = unpack_arrays(material(home)) | {"version": np.array("lungs-0"), "embedding": np.zeros(0)}
    renewed = renewed_material(pack_arrays(earlier))
    assert unpack_description(renewed).embedding.any()
    assert renewed_material(renewed) is None
