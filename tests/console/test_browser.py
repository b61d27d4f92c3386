import os
import re

import pytest
from playwright.sync_api import expect

from likecase.demo import phantoms
from likecase.storage import instances
from tests.support.breast import Visit
from tests.support.browser import corners, drag, find, log_in, shown, touch
from tests.support.console import MARKUP, MARKUP_ID
from tests.support.node import await_idle, encoded, mammogram, receive, study


def masses_among_voters(page):
    expect(page.locator(".verdict")).to_contain_text("Mass vote")
    return int(re.search(r": (\w+) of the", page.locator(".verdict").inner_text())[1].replace("none", "0"))


def test_login_returns_to_the_wanted_page_and_logout_closes_it(page):
    log_in(page, "rae", "/reports", "not the password")
    expect(page.get_by_role("alert")).to_have_text("The name or the password is wrong.")
    log_in(page, "rae", "/reports")
    expect(page.get_by_role("heading", level=1)).to_have_text("Search the reports")
    expect(page.get_by_role("link", name="Peers")).to_have_count(0)
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login")
    page.goto("/reports")
    expect(page.get_by_label("Password")).to_be_visible()


def test_dragging_a_box_shows_the_gallery_and_the_vote(page):
    phantom = phantoms.mammogram(8, mass=True)
    log_in(page, "rae")
    find(page, "ACC-P8")
    page.get_by_role("link", name="Open left CC").click()
    drag(page, phantom.mass)
    on_the_mass = masses_among_voters(page)
    drawn = [float(value) for value in page.locator(".answer").get_attribute("data-box").split()]
    assert drawn == pytest.approx([phantom.mass.x, phantom.mass.y, phantom.mass.width, phantom.mass.height], abs=3)
    assert page.locator(".card img").count() >= 10

    helpful = page.get_by_role("button", name="Helpful", exact=True).first
    helpful.dblclick()
    expect(helpful).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(helpful).to_have_attribute("aria-pressed", "true")

    drag(page, phantom.normals[0])
    expect(helpful).to_have_attribute("aria-pressed", "false")
    assert masses_among_voters(page) < on_the_mass


def test_an_upload_is_drawn_on_by_touch_and_by_keyboard(page):
    phantom, image = mammogram(study("uploaded"), 300)
    log_in(page, "rae", "/images")
    page.locator("#upload").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"no image"})
    expect(page.get_by_role("alert")).to_contain_text("not a DICOM, PNG")
    page.locator("#upload").set_input_files({"name": "a.dcm", "mimeType": "", "buffer": encoded(image)})
    touch(page, *([corner] for corner in corners(page, phantom.mass)))
    assert masses_among_voters(page) > 0

    x, y, width, height = map(int, page.locator(".answer").get_attribute("data-box").split())
    for key in ("ArrowRight", "Shift+ArrowDown", "Enter"):
        page.locator("#own .stage").press(key)
    step = round(6 * 600 / shown(page)[2])
    expect(page.locator(".answer")).to_have_attribute("data-box", f"{x + step} {y} {width} {height + step}")


def test_a_reference_resolves_and_markup_in_its_case_stays_text(page, site):
    (reference,) = site.references(MARKUP_ID)

    def shows_as_text(*texts):
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        assert page.locator("#planted, main i, main script").count() == 0

    log_in(page, "rae")
    find(page, reference.lower().replace("-", " "))
    shows_as_text(reference, MARKUP_ID, MARKUP, "=1+1&<i>")
    viewer = page.get_by_role("link", name="Open in the viewer").get_attribute("href")
    assert re.fullmatch(r"https://viewer.example.org/\?study=[\d.]+&accession=%3D1%2B1%26%3Ci%3E", viewer)
    page.get_by_role("link", name="Open the image").click()
    shows_as_text(MARKUP_ID, "Mass vote")
    find(page, "=1+1&<i>")
    shows_as_text(MARKUP_ID, reference)
    find(page, MARKUP)
    shows_as_text("No case or study", MARKUP[:40])
    page.goto("/reports")
    page.get_by_label("Words or a whole report").fill(f"</textarea>{MARKUP} oval spiculated mass")
    page.keyboard.press("Enter")
    shows_as_text(reference, MARKUP)


def test_a_corrected_label_changes_the_next_vote(page, site):
    similar = f"/cases/{site.references('P10', 'mass')[0]}/similar"
    log_in(page, "rae", similar)
    before = masses_among_voters(page)
    page.locator(".card.mass > a").filter(has_not_text="spiculated").first.click()
    page.locator("#comparison .reference").click()
    for label, count in [("normal", before - 1), ("mass", before)]:
        page.get_by_text(f"Change the label to {label}").click()
        page.get_by_role("button", name=f"Relabel as {label}").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(label.capitalize())
        page.goto(similar)
        assert masses_among_voters(page) == count
        page.go_back()


def test_a_failed_object_is_retried(page, site):
    receive(site.home, [mammogram(study("unlucky"))[1]])
    await_idle(site.home)
    (held,) = instances.of_patient(site.home.database, "unlucky")
    instances.set_aside(site.home.database, [held.version], "the process that worked on it crashed", failed=True)
    log_in(page, "ada")
    expect(page.get_by_text("Running, with warnings")).to_be_visible()
    page.get_by_role("link", name=re.compile("Failed")).click()
    expect(page.get_by_role("row").last).to_contain_text("The process that worked on it crashed")
    page.get_by_role("button", name=f"Retry object {held.key[:12]}").click()
    expect(page.get_by_role("status")).to_contain_text("Queued 1 again")
    await_idle(site.home)
    page.reload()
    expect(page.get_by_text("Nothing has failed")).to_be_visible()
    assert instances.by_key(site.home.database, held.key).readable


def test_back_and_reload_return_to_a_search_whose_words_are_in_no_address(page):
    log_in(page, "rae", "/reports")
    page.get_by_label("Words or a whole report").fill("pleural effusion, no pneumothorax")
    page.keyboard.press("Enter")
    expect(page.locator(".understood")).to_contain_text(
        re.compile(r"Sought\s*pleural effusion\s*Excluded\s*pneumothorax")
    )
    assert "effusion" not in page.url
    page.get_by_text("The whole report").first.click()
    with page.expect_navigation():
        page.locator(".hits .reference").first.click()
    page.go_back()
    expect(page.locator("details[open] mark").first).to_contain_text("effusion")

    # As after a restart of the console, which has forgotten the token.
    page.evaluate("history.replaceState(history.state, '', '?search=gone')")
    page.reload()
    expect(page.locator(".sentences mark").first).to_contain_text("effusion")


@pytest.mark.parametrize("width", [1366, 390])
def test_no_page_has_a_serious_fault_of_accessibility_or_a_control_off_the_screen(page, site, width):
    if not (axe := os.environ.get("LIKECASE_TEST_AXE")):
        pytest.skip("axe-core is absent: set LIKECASE_TEST_AXE to its axe.min.js")
    mass, key = site.references("P16", "mass")[0], site.image_key("P16")
    page.set_viewport_size({"width": width, "height": 800})
    page.context.add_init_script(path=axe)
    log_in(page, "ada")
    lists = ["/status", "/work", "/peers", "/cases", "/images", "/reports", "/studies", "/marks", "/find", "/login"]
    for path in [*lists, f"/studies/{key}", f"/cases/{mass}", f"/cases/{mass}/similar", f"/images/{key}"]:
        page.goto(path)
        if path.endswith("similar"):
            page.locator(".card > a").first.click()
            shown(page, "#comparison")
        found = page.evaluate("axe.run({ resultTypes: ['violations'] }).then(result => result.violations)")
        assert [
            (path, one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")
        ] == []
        rightmost = (
            "Math.max(...[...document.querySelectorAll('a, button')].map(one => one.getBoundingClientRect().right))"
        )
        assert page.evaluate(rightmost) <= width, path


@pytest.fixture
def doubts(site, api):
    """Two open doubts. The first one's patient and sentence hold markup."""
    patients = [f"{MARKUP_ID}R", "R2"]
    for patient in patients:
        visit = Visit(patient=patient)
        report = visit.report('Left breast: two oval masses <i id="planted">here</i>. BI-RADS 4.')
        receive(site.home, [visit.image, visit.drawing(), report])
        await_idle(site.home)
    yield api.get("/api/review").json()
    for patient in patients:
        for reference in site.references(patient):
            api.delete(f"/api/cases/{reference}")


def test_one_key_decides_a_doubt_and_the_case_then_shows_its_evidence_and_takes_a_pathology(page, site, api, doubts):
    first, second = (one["id"] for one in doubts)
    log_in(page, "rae", "/review")
    expect(page.locator("blockquote")).to_contain_text('two oval masses <i id="planted">')
    assert page.locator("#planted").count() == 0
    assert page.locator(".review img").evaluate("image => image.naturalHeight") == 512
    for key, address in (("y", f"decided={first}$"), ("s", f"after={second}$")):
        with page.expect_navigation(url=re.compile(address)):
            page.keyboard.press(key)
    assert api.put(f"/api/review/{second}", json={"accepted": False}).status_code == 204
    assert api.put(f"/api/review/{2**70}", json={"accepted": False}).status_code == 404
    await_idle(site.home)
    assert (api.get("/api/review").json(), site.references("R2")) == ([], [])

    (reference,) = site.references(f"{MARKUP_ID}R", "mass")
    page.goto(f"/cases/{reference}")
    expect(page.get_by_text("Accepted in review")).to_be_visible()
    page.get_by_text("Correct the pathology").click()
    page.get_by_role("button", name="Benign without biopsy").click()
    expect(page.get_by_text("From staff: benign without biopsy")).to_be_visible()
    assert api.put(f"/api/cases/{reference}/pathology", json={"pathology": "odd"}).status_code == 422
    assert "staff have rejected" in site.logged_in("ada").get("/status").text.lower()
