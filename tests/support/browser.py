"""Using the console in a browser."""

import re

from playwright.sync_api import expect

from tests.support.console import PASSWORD

PATIENCE_MS = 180_000
expect.set_options(timeout=PATIENCE_MS)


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
