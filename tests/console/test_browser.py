import re

import pytest
from playwright.sync_api import expect, sync_playwright

from likecase.demo import phantoms
from likecase.storage import instances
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


def corners(page, box):
    """Where a phantom's box lies on the screen."""
    expect(page.locator("#stage")).to_have_attribute("style", re.compile("width"))
    stage = page.locator("#stage").bounding_box()
    scale = stage["width"] / 600
    return [(stage["x"] + x * scale, stage["y"] + y * scale) for x, y in box.outline[:3:2]]


def drag(page, box):
    start, end = corners(page, box)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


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
    helpful.click()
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
    screen = page.context.new_cdp_session(page)
    (x0, y0), (x1, y1) = corners(page, phantom.mass)
    for kind, points in [("Start", [{"x": x0, "y": y0}]), ("Move", [{"x": x1, "y": y1}]), ("End", [])]:
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    assert masses_among_voters(page) > 0

    x, y, width, height = map(int, page.locator(".answer").get_attribute("data-box").split())
    for key in ("ArrowRight", "Shift+ArrowDown", "Enter"):
        page.locator("#stage").press(key)
    expect(page.locator(".answer")).to_have_attribute("data-box", f"{x + 6} {y} {width} {height + 6}")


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
    instances.set_aside(site.home.database, [held.path.name], "the process that worked on it crashed", failed=True)
    log_in(page, "ada")
    expect(page.get_by_text("Running, with failures")).to_be_visible()
    page.get_by_role("link", name="Failed").click()
    expect(page.get_by_role("row").last).to_contain_text("The process that worked on it crashed")
    page.get_by_role("button", name=f"Retry object {held.key[:12]}").click()
    expect(page.get_by_role("status")).to_contain_text("Queued 1 again")
    await_idle(site.home)
    page.reload()
    expect(page.get_by_text("Nothing has failed")).to_be_visible()
    assert instances.by_key(site.home.database, held.key).readable
