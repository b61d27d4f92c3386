import io
import os
import re

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect, sync_playwright

from likecase.chest.description import PICTURES
from likecase.demo import phantoms
from likecase.storage import instances
from tests.support.breast import Visit
from tests.support.console import MARKUP, MARKUP_ID, PASSWORD
from tests.support.node import await_idle, encoded, mammogram, receive, study

PATIENCE_MS = 180_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--no-proxy-server"])


@pytest.fixture
def page(browser, site):
    """A tab that must raise no script error, break no policy and ask nothing of another site."""
    context = browser.new_context(base_url=site.address, viewport={"width": 1366, "height": 768}, has_touch=True)
    context.set_default_timeout(PATIENCE_MS)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith((site.address, "data:")) or faults.append(request.url))
    yield page
    context.close()
    assert not faults


def log_in(page, name, path="/", password=PASSWORD):
    page.goto(path)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def find(page, sought):
    page.get_by_role("searchbox").fill(sought)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def shown(page, viewer="#own"):
    """The left, top, width and height of a viewer's whole image on the screen, once it has been painted."""
    stage = page.locator(f"{viewer} .stage")
    expect(stage).to_have_attribute("data-shown", re.compile("."))
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    x, y, width, height = map(float, stage.get_attribute("data-shown").split(","))
    return stage.bounding_box()["x"] + x, stage.bounding_box()["y"] + y, width, height


def corners(page, box, columns=600):
    """Where a phantom's box lies on the screen."""
    left, top, width, _ = shown(page)
    return [(left + x * width / columns, top + y * width / columns) for x, y in box.outline[:3:2]]


def greys(page):
    """The grey levels that the viewer has painted, and how often."""
    shown(page)
    count = """canvas => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height), counts = {};
        for (let at = 0; at < data.length; at += 4) counts[data[at]] = (counts[data[at]] ?? 0) + 1;
        return counts;
    }"""
    return {int(grey): number for grey, number in page.locator("#own canvas").evaluate(count).items()}


def touch(page, *steps):
    """Put fingers on the first points, move them through the others, and lift them."""
    screen = page.context.new_cdp_session(page)
    for kind, points in zip(["Start", *["Move"] * (len(steps) - 1), "End"], [*steps, []], strict=True):
        fingers = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(points)]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})
        shown(page)


def slide(page, start, end, button):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=3)
    page.mouse.up(button=button)


def drag(page, box, columns=600):
    slide(page, *corners(page, box, columns), "left")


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


def test_the_view_zooms_about_the_pointer_and_pans_by_mouse_and_by_fingers(page, site):
    log_in(page, "rae", f"/images/{site.image_key('P12')}")
    left, top, width, height = shown(page)
    pointer = left + 0.3 * width, top + 0.4 * height
    page.mouse.move(*pointer)
    page.mouse.wheel(0, -300)
    page.wait_for_function(
        "width => document.querySelector('.stage').dataset.shown.split(',')[2] > width + 1", arg=width
    )
    left, top, zoomed, height = shown(page)
    assert (left + 0.3 * zoomed, top + 0.4 * height) == pytest.approx(pointer, abs=4)

    bar = page.locator("#own .scale")
    millimetres = 600 * phantoms.mammogram(12, mass=True).image.spacing[0]
    assert bar.bounding_box()["width"] / float(bar.inner_text().split()[0]) == pytest.approx(zoomed / millimetres, 0.02)

    slide(page, pointer, (pointer[0] + 50, pointer[1] + 30), "middle")
    assert shown(page)[:2] == pytest.approx((left + 50, top + 30), abs=2)
    touch(page, [(300, 400), (400, 400)], [(280, 400), (420, 400)], [(250, 400), (450, 400)])
    assert shown(page)[2] == pytest.approx(2 * zoomed, 0.05)
    page.keyboard.press("f")
    assert shown(page)[2] == pytest.approx(width)
    expect(page.locator(".answer")).to_have_count(0)


def test_a_window_brings_out_what_eight_bits_would_lose(page):
    faint = io.BytesIO()
    ramp = 40_000 + np.tile(np.arange(200, dtype=np.uint16), (200, 1))
    PIL.Image.fromarray(ramp).save(faint, "PNG")
    log_in(page, "rae", "/images")
    page.locator("#upload").set_input_files({"name": "a.png", "mimeType": "", "buffer": faint.getvalue()})
    assert len(greys(page)) < 5
    expect(page.locator("#own .scale")).to_have_text("Scale unknown")
    page.get_by_label("Window preset").first.select_option("Full range")
    assert len(before := greys(page)) > 150
    slide(page, (300, 400), (300, 500), "right")
    assert greys(page)[0] > before[0] and max(greys(page)) < 200
    expect(page.get_by_label("Window preset").first).to_have_value("Custom")


def test_a_ct_is_scrolled_and_drawn_on_and_its_match_opens_beside_it(page):
    log_in(page, "rae")
    find(page, "acc-c0")
    page.get_by_role("link", name="Open CT series").click()
    readout, (left, top, width, height) = page.locator("#own .readout"), shown(page)
    first = int(re.search(r"W 1500 L -600 · Slice (\d+)", readout.inner_text())[1])
    page.mouse.move(left + width / 2, top + height / 2)
    page.mouse.wheel(0, 100)
    expect(readout).to_contain_text(f"Slice {first + 1} ")
    for key in ("PageDown", "2"):
        page.locator("#own .stage").press(key)
    expect(readout).to_contain_text(f"W 400 L 40 · Slice {first + 2} ")
    slide(page, (left + 0.25 * width, top + 0.4 * height), (left + 0.35 * width, top + 0.5 * height), "left")
    page.locator(".card > a").first.click()
    assert shown(page, "#comparison")[2] > 400
    expect(page.locator("#comparison .scale")).to_have_text(page.locator("#own .scale").inner_text())
    page.reload()
    expect(readout).to_contain_text(f"Slice {first + 2} ")
    expect(page.locator("#comparison .readout")).to_contain_text(f"of {PICTURES}")


def test_arrows_step_through_matches_at_her_scale_and_her_place_outlasts_a_login(page, site):
    phantom = phantoms.mammogram(14, mass=True)
    log_in(page, "rae", f"/images/{site.image_key('P14')}")
    before = shown(page)
    drag(page, phantom.mass)
    cards = page.locator(".card")
    cards.first.locator("a").click()
    shown(page, "#comparison")
    hers = shown(page)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#comparison .reference")).to_have_text(second := cards.nth(1).get_attribute("data-reference"))
    expect(page.locator("#comparison .stage")).not_to_have_attribute("aria-busy", "true")
    picture_mm = float(cards.nth(1).get_attribute("data-mm"))
    assert shown(page, "#comparison")[2] / picture_mm == pytest.approx(hers[2] / 600 / phantom.image.spacing[0], 0.01)
    assert shown(page) == pytest.approx(hers)

    address = page.url
    page.keyboard.press("Escape")
    expect(cards.nth(1).locator("a")).to_be_focused()
    assert shown(page) == pytest.approx(before, abs=1)
    page.context.clear_cookies()
    page.goto("about:blank")
    log_in(page, "rae", address)
    expect(page.locator("#comparison .reference")).to_have_text(second)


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
