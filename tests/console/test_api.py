import csv
import io
import json
from dataclasses import asdict, replace

import numpy as np
import PIL.Image
import pytest

from likecase.cases import Patient
from likecase.chest.description import PICTURES
from likecase.console.image_cache import MOST_OPEN
from likecase.demo import objects, phantoms
from likecase.errors import UnusableError
from likecase.pipeline.handlers import home_worker
from tests.support import tomosynthesis
from tests.support.console import FORMULA, MARKUP_ID
from tests.support.faults import crash, hang
from tests.support.library import region
from tests.support.node import await_idle, encoded, eraser, make_home, mammogram, receive, saved, study
from tests.support.peers import HOST, storescu, wait_until


def shown(gallery):
    return [card["reference"] for card in gallery["cards"]]


def search(api, key, box):
    return api.post(f"/api/images/{key}/search", json=asdict(box))


def exported(api):
    return list(csv.DictReader(io.StringIO(api.get("/api/marks.csv").content.decode("utf-8-sig"))))


def test_the_patients_own_cases_are_left_out(site, api):
    phantom, image = mammogram(study("P2"), 2)
    (mass,) = site.references("P2", "mass")
    uploaded = api.post("/api/images", encoded(image)).json()["key"]
    galleries = [search(api, key, phantom.mass).json() for key in (site.image_key("P2"), uploaded)]
    for gallery in [*galleries, api.get(f"/api/cases/{mass}/similar").json()]:
        assert gallery["verdict"].startswith("Mass vote")
        assert not set(shown(gallery)) & set(site.references("P2"))

    nameless = api.post("/api/images", encoded(mammogram(study("stranger"), 2)[1])).json()["key"]
    assert shown(search(api, nameless, phantom.mass).json())[0] == mass


def test_an_upload_leaves_nothing_behind_and_is_its_users_alone(site, api):
    picture = io.BytesIO()
    PIL.Image.fromarray(phantoms.mammogram(7, mass=True).image.pixels).save(picture, "PNG")
    before = site.home.status.summary()
    uploaded = api.post("/api/images", picture.getvalue()).json()
    assert (uploaded["width"], uploaded["height"]) == (600, 800)
    assert api.get(f"/api/images/{uploaded['key']}").headers["Content-Type"] == "image/jpeg"
    assert site.with_token("rae").get(f"/api/images/{uploaded['key']}").status_code == 404
    assert not list(site.home.layout.scratch.iterdir())
    assert all(site.home.status.summary()[name] == before[name] for name in ("cases", "instances"))


def test_a_bad_upload_or_box_is_refused_with_its_cause(site, api):
    other = mammogram(study("x"))[1]
    other.Modality = "US"
    ultrasound = encoded(other)
    cut_short = encoded(mammogram(study("x"))[1])[:5000]
    for body, cause in [
        (b"", "not a DICOM, PNG"),
        (b"text", "not a DICOM"),
        (ultrasound, "only mammograms and axial CT"),
        (cut_short, ""),
    ]:
        response = api.post("/api/images", body)
        assert (response.status_code, cause in response.json()["detail"]) == (422, True)
    assert not list(site.home.layout.scratch.iterdir())
    address = f"/api/images/{site.image_key('P0')}/search"
    for box, cause in [({"x": 9e9}, "outside"), ({"width": 0}, "no size"), ({"x": "left"}, "body.x")]:
        assert cause in api.post(address, json={"x": 0, "y": 0, "width": 9, "height": 9} | box).json()["detail"]


def test_the_worker_outlives_a_crash_and_a_hang(tmp_path):
    worker = home_worker(make_home(tmp_path / "home", limits={"job_seconds": 2}), "console")
    try:
        with pytest.raises(UnusableError, match="crashed"):
            worker.call(crash)
        with pytest.raises(UnusableError, match="longer than"):
            worker.call(hang)
    finally:
        worker.close()


def test_filters_pick_from_the_index(site, api):
    def listed(**filters):
        return api.get("/api/cases", params=filters).json()

    assert shown(listed(shape="oval", margin="spiculated")) == site.references(MARKUP_ID)
    assert listed(shape="oval", label="normal")["total"] == listed(pathology="unheard of")["total"] == 0
    effusions = listed(kind="exams", finding="pleural effusion")
    assert (effusions["total"], effusions["facets"]["finding"]["pleural effusion"]) == (1, 1)
    assert len(api.get(f"/api/cases/{shown(effusions)[0]}/similar").json()["cards"]) == 1
    assert len(api.get(f"/api/cases/{shown(effusions)[0]}/pictures").json()) == PICTURES


def test_pages_of_cases_and_studies_miss_and_repeat_nothing(site, api):
    await_idle(site.home)
    references, arrivals, before, cursor = [], [], None, ""
    for _ in range(20):
        listing = api.get("/api/cases", params={"before": before}).json()
        references += shown(listing)
        if not (before := listing["following"]):
            break
    for _ in range(20):
        found = api.get("/api/studies", params={"cursor": cursor}).json()
        arrivals += found["arrivals"]
        if not (cursor := found["following"]):
            break
    now = api.get("/api/status").json()
    assert len(references) == len(set(references)) == now["regions"]["cases"] == listing["total"]
    assert list(now["growth"]["regions"].values())[-1] == len(references)
    assert sum(one["objects"] for one in arrivals) == site.home.database.value("SELECT count(*) FROM instances")


def test_an_accession_number_tells_what_happened_to_its_study(site, api):
    phantom, image = mammogram(study("asker"), 200)
    receive(site.home, [image, objects.drawing(image, [phantom.mass])], asks=True)
    await_idle(site.home)
    arrival = api.post("/api/studies/search", json={"identifier": " ACC-asker "}).json()["arrivals"][0]
    history = api.get(f"/api/studies/{arrival['study']}").json()
    assert {group["kind"] for group in history["objects"]} == {"mammogram", "drawing"}
    assert history["answers"][0]["deliveries"] == [{"peer": "PACS", "state": "sent", "reason": ""}]
    assert not history["cases"]
    assert "Delivered" in api.post("/find", {"sought": "ACC-asker"}, allow_redirects=True).text
    assert "No case or study" in api.post("/find", {"sought": "ACC-nobody"}).text
    assert api.get("/api/peers").json()[0]["deliveries"]["sent"] >= 3
    assert api.post("/api/peers/1/echo").json() == {"ok": True, "detail": "PACS answers"}
    assert api.post("/api/peers/2/echo").status_code == 404


def test_views_of_a_case_are_audited(site):
    client, reference = site.with_token("rae"), site.references("P4")[0]
    for path, event in [
        (f"/cases/{reference}", "resolved"),
        ("/cases", "browsed"),
        (f"/cases/{reference}/similar", "searched"),
    ]:
        page = client.get(path).text
        entry = [json.loads(line) for line in site.audit().splitlines() if '"rae"' in line][-1]
        assert entry["event"] == event
        assert entry["cases"]
        assert all(reference in page for reference in entry["cases"])


def test_marks_export_formulas_as_text_and_go_with_their_patient(site, api):
    site.home.engine.regions.update([region(FORMULA, 1, patient=Patient("marked"))])
    (reference,), other = site.references("marked"), site.references("P6")[0]
    for query, match in [(other, reference), (reference, other)]:
        mark = {"query": query, "reference": match, "rank": 1, "score": 0.5, "helpful": True}
        assert api.put("/api/marks", json=mark).ok
    assert api.put("/api/marks", json=mark | {"query": "=1+1"}).status_code == 422
    (row,) = [row for row in exported(api) if row["reference"] == reference]
    assert (row["case_id"], row["helpful"], row["user"]) == (f"'{FORMULA}", "yes", "ada")

    eraser(site.home).erase_patient(Patient("marked"), "test")
    assert not any(reference in row.values() for row in exported(api))


def test_an_open_image_is_gone_once_its_patient_is_erased(site, api):
    receive(site.home, [mammogram(study("leaving"))[1]])
    await_idle(site.home)
    address = f"/api/images/{site.image_key('leaving')}"
    assert api.get(address).ok
    eraser(site.home).erase_patient(Patient("leaving"), "test")
    assert api.get(address).status_code == 404
    assert not api.post("/api/studies/search", json={"identifier": "leaving"}).json()["arrivals"]


def test_a_withdrawn_case_no_longer_resolves(site, api):
    reference = site.references("P25")[0]
    assert api.delete(f"/api/cases/{reference}").status_code == 204
    assert api.get(f"/api/cases/{reference}").status_code == 404
    assert api.delete(f"/api/cases/{reference}").status_code == 404


def test_openapi_describes_the_api_and_its_token(api):
    description = api.get("/api/openapi.json").json()
    assert description["paths"]["/api/images/{key}/search"]["post"]["security"] == [{"HTTPBearer": []}]
    assert "/cases" not in description["paths"]


def test_a_colleagues_images_do_not_push_out_her_upload(site, api):
    def upload(client, seed):
        picture = io.BytesIO()
        PIL.Image.new("L", (32, 32), seed).save(picture, "PNG")
        return f"/api/images/{client.post('/api/images', picture.getvalue()).json()['key']}"

    colleague, hers = site.with_token("rae"), upload(api, 200)
    theirs = [upload(colleague, seed) for seed in range(MOST_OPEN + 1)]
    assert all(colleague.get(f"/api/images/{site.image_key(f'P{n}')}/display").ok for n in range(MOST_OPEN + 1))
    assert [client.get(path).ok for client, path in [(api, hers), (colleague, theirs[0]), (colleague, theirs[1])]] == [
        True,
        False,
        True,
    ]


def test_an_uploaded_ct_series_is_ordered_and_keeps_its_hounsfield_units(api):
    volume = phantoms.chest(5, "nodule")[0]
    files = [("files", encoded(one)) for one in reversed(objects.ct_series(study("uploaded CT"), volume))]
    address = f"/api/images/{api.post('/api/images', files=files).json()['key']}"
    display = api.get(f"{address}/display").json()
    assert (display["slices"], display["measured"]) == (len(volume.voxels), True)
    pixels = np.frombuffer(api.get(f"{address}/pixels?slice=3").content, "<u2").astype(int) + display["offset"]
    assert (pixels == volume.voxels[3].clip(-1024).ravel()).all()
    assert api.get(f"{address}/pixels?slice={len(volume.voxels)}").status_code == 404


def test_a_received_volume_opens_at_its_middle_and_is_searched_on_the_slice_shown(site, api):
    phantom = phantoms.mammogram(2, mass=True)
    blank = replace(phantom.image, pixels=np.zeros_like(phantom.image.pixels))
    stored = tomosynthesis.volume(study("volume"), [phantom.image, blank, blank])
    receive(site.home, [stored])
    await_idle(site.home)
    address = f"/api/images/{site.image_key('volume')}"
    assert [api.get(f"{address}/display").json()[name] for name in ("slices", "first")] == [3, 1]
    assert np.array_equal(
        np.frombuffer(api.get(f"{address}/pixels?slice=0").content, "<u2"), stored.pixel_array[0].ravel()
    )
    found = api.post(f"{address}/search?slice=0", json=asdict(phantom.mass)).json()
    assert found["verdict"].startswith("Mass vote")
    assert "record comes from other images" in found["notes"][0]
    assert "send it from the PACS" in api.post("/api/images", encoded(stored)).text


def test_an_upload_without_a_patient_says_that_her_own_case_can_match(api):
    phantom, picture = phantoms.mammogram(2, mass=True), io.BytesIO()
    PIL.Image.fromarray(phantom.image.pixels).save(picture, "PNG")
    key = api.post("/api/images", picture.getvalue()).json()["key"]
    assert "names no patient" in search(api, key, phantom.mass).json()["notes"][0]


def test_feedback_on_the_same_file_and_place_is_one_true_row(site, api):
    malignant = region("relabelled", 1, patient=Patient("relabelled"))
    site.home.engine.regions.update(
        [replace(malignant, case=replace(malignant.case, label="mass", pathology="malignant"))]
    )
    (reference,), content = site.references("relabelled"), encoded(mammogram(study("twice"))[1])
    for box, helpful in [("100 100 40 40", True), ("101 99 41 40", False)]:
        given = {"query": api.post("/api/images", content).json()["key"], "box": box, "helpful": helpful}
        assert api.put("/api/marks", json=given | {"reference": reference, "rank": 1, "score": 0.5}).ok
    assert api.put(f"/api/cases/{reference}/label", json={"label": "normal"}).ok
    (row,) = [row for row in exported(api) if row["reference"] == reference]
    assert (row["helpful"], row["label"], row["pathology"]) == ("no", "normal", "")
    assert f"/images/{row['query']}#101,99,41,40" in api.get("/marks").text


def test_each_filters_counts_follow_the_others_and_pages_lead_back(api):
    def listed(**filters):
        return api.get("/api/cases", params=filters).json()

    oval = listed(shape="oval")
    assert oval["facets"]["label"] == {"mass": oval["total"]}
    assert listed(label="normal")["facets"]["shape"] == {}
    assert set(listed(label="normal")["facets"]["label"]) == {"mass", "normal"}
    first = listed()
    assert first["preceding"] is None
    assert shown(listed(before=listed(before=first["following"])["preceding"])) == shown(first)


def test_withdrawing_twice_on_the_page_is_done_once(site, api):
    reference = site.references("P27")[0]
    assert all("out of the library" in api.post(f"/cases/{reference}/withdrawal").text for _ in range(2))
    assert sum('"withdrawn"' in line and reference in line for line in site.audit().splitlines()) == 1


def test_a_refused_sender_is_on_peers_on_status_and_beside_a_study_that_is_not_found(site, api, program, tmp_path):
    files = saved(tmp_path, [mammogram(study("refused"))[1]])
    assert storescu(program, site.home.settings.node.port, *files, called="LIKECASE_AKS").returncode
    wait_until(lambda: api.get("/api/peers/refusals").json())
    for page in (api.get("/peers"), api.get("/status"), api.post("/find", {"sought": "ACC-refused"})):
        assert all(words in page.text for words in ("LIKECASE_AKS", "PACS", HOST))
    assert "a sender was refused" in site.visitor().get("/health").json()["warnings"]
    assert "No refusal" in api.post("/peers/refusals/dismiss").text
