"""The real OHIF viewer in Chromium, on one loopback origin with Orthanc's DICOMweb."""

import os
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.hospital import DEPLOY
from tests.support.peers import HOST

CHROMIUM_OPTIONS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
]


def ohif_folder():
    folder = os.environ.get("LIKECASE_TEST_OHIF")
    if not folder or not Path(folder, "index.html").is_file():
        pytest.skip("OHIF is absent: unpack `npm pack @ohif/app@3.13.2` and set LIKECASE_TEST_OHIF to its dist folder")
    return folder


class _Site(SimpleHTTPRequestHandler):
    """What deploy/ohif/nginx.conf does. OHIF's own app-config.js is never served."""

    def translate_path(self, path):
        if urlsplit(path).path == "/app-config.js":
            return str(DEPLOY / "ohif" / "app-config.js")
        return super().translate_path("/index.html" if urlsplit(path).path == "/viewer" else path)

    def do_GET(self):
        with suppress(ConnectionError):
            self._relay() if self.path.startswith("/dicom-web/") else super().do_GET()

    def do_POST(self):
        self._relay()

    def _relay(self):
        archive = HTTPConnection(self.server.archive, timeout=120)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        archive.request(self.command, self.path, body or None, dict(self.headers))
        response = archive.getresponse()
        content = response.read()
        archive.close()
        self.send_response(response.status)
        for name in ("Content-Type", "Content-Encoding"):
            if name in response.headers:
                self.send_header(name, response.headers[name])
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def viewer(program, folder, archive_url):
    """Yields the `Screen` of a browser that can reach nothing but loopback."""
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with ThreadingHTTPServer((HOST, 0), partial(_Site, directory=folder)) as site, sync_playwright() as playwright:
        site.archive = urlsplit(archive_url).netloc
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_OPTIONS)
            context = browser.new_context(
                base_url=f"http://{HOST}:{site.server_port}",
                viewport={"width": 1600, "height": 900},
                service_workers="block",
                reduced_motion="reduce",
            )
            context.set_default_timeout(180_000)
            yield Screen(context.new_page())
        finally:
            site.shutdown()


class Screen:
    """What a radiologist does in OHIF, by mouse and keyboard."""

    def __init__(self, page):
        self.page = page

    def control(self, name):
        return self.page.locator(f'[data-cy="{name}"]').first

    def open_study(self, study_uid):
        self.page.goto(f"/viewer?StudyInstanceUIDs={study_uid}")
        self.await_image()

    def dismiss_welcome(self):
        self.page.get_by_text("Skip all").click()
        self.control("confirm-and-hide-button").click()

    def await_image(self, uid=""):
        self.page.wait_for_function(
            """uid => window.cornerstone?.getEnabledElements().some(
                ({viewport: one}) => one.viewportStatus == 'rendered' && one.getCurrentImageId()?.includes(uid))""",
            arg=uid,
        )

    def open_series(self, description):
        self.page.locator('[data-cy="series-description-label"]', has_text=description).first.dblclick()

    def shows(self, text):
        self.page.locator('[data-cy="viewport-grid"]').get_by_text(text).first.wait_for()

    def draw_rectangle(self, box):
        self.control("MeasurementTools-split-button-secondary").click()
        self.control("RectangleROI").click()
        self.control("RectangleROI-btn").wait_for()
        self.page.get_by_role("menu").wait_for(state="detached")
        self.page.mouse.move(*self._on_screen(box.x, box.y))
        self.page.mouse.down()
        self.page.mouse.move(*self._on_screen(box.x + box.width, box.y + box.height), steps=3)
        self.shows("Area")
        self.page.mouse.up()
        self.control("prompt-begin-tracking-yes-btn").click()

    def open_measurements(self):
        self.control("trackedMeasurements-btn").click()
        return self.control("trackedMeasurements-panel")

    def rename_measurement(self, name):
        self.control("data-row").hover()
        self.control("actionsMenuTrigger").click()
        self.control("Rename").click()
        self.control("dialog-input").fill(name)
        self.control("input-dialog-save-button").click()
        self.page.get_by_role("dialog").wait_for(state="detached")

    def save(self, *, name=None, into=None):
        """As a new series with a `name`, or `into` one that is there."""
        self.page.get_by_role("button", name="Create SR", exact=True).last.click()
        if into:
            self.page.get_by_role("dialog").get_by_role("combobox").click()
            self.page.get_by_role("option", name=into).click()
        else:
            self.control("dialog-input").fill(name)
        with self.page.expect_response(lambda response: response.request.method == "POST") as stored:
            self.control("input-dialog-save-button").click()
        assert stored.value.ok

    def _on_screen(self, x, y):
        return self.page.evaluate(
            """point => {
                const {viewport} = cornerstone.getEnabledElements()[0];
                const world = cornerstone.utilities.imageToWorldCoords(viewport.getCurrentImageId(), point);
                const [x, y] = viewport.worldToCanvas(world), frame = viewport.element.getBoundingClientRect();
                return [frame.x + x, frame.y + y];
            }""",
            [x, y],
        )
