import io
import re

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from likecase.chest.description import PICTURES
from likecase.demo import phantoms
from tests.support.browser import drag, find, greys, log_in, shown, slide, touch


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
