import pytest
from playwright.sync_api import sync_playwright

from likecase.demo import objects, phantoms
from tests.support.browser import PATIENCE_MS
from tests.support.console import FORMULA, MARKUP, MARKUP_ID, PASSWORD, Site
from tests.support.node import labelled_studies, make_home, mammogram, served, study, teach
from tests.support.peers import free_port, is_listening, stand_in_pacs, wait_until

VIEWER = "https://viewer.example.org/?study={study_uid}&accession={accession}"


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A running node that can vote. P0 to P27 are plain patients, of whom the even ones have a mass."""
    with stand_in_pacs() as pacs:
        folder = tmp_path_factory.mktemp("console") / "home"
        home = make_home(folder, pacs.port, console={"port": free_port(), "viewer_url": VIEWER})
        teach(home, *labelled_studies(28), *_reported_mass(), *_reported_chest())
        home.engine.regions.train()
        site = Site(home)
        site.accounts.add("ada", "admin", PASSWORD)
        site.accounts.add("rae", "radiologist", PASSWORD)
        with served(home):
            wait_until(lambda: is_listening(home.settings.console.port), 120)
            yield site


def _reported_mass():
    hers = study(MARKUP_ID, name=f"{MARKUP_ID}^{FORMULA[:10]}", accession="=1+1&<i>")
    phantom, image = mammogram(hers, 100)
    report = f"Left breast: oval mass with spiculated margins. BI-RADS 5.\nZanzibar {MARKUP} {FORMULA}"
    return [image, objects.drawing(image, [phantom.mass], "mass"), objects.report(hers, report)]


def _reported_chest():
    for seed, finding in enumerate(["effusion", "nodule"]):
        hers, (volume, text) = study(f"C{seed}"), phantoms.chest(seed, finding)
        yield from (*objects.ct_series(hers, volume), objects.report(hers, text))


@pytest.fixture
def api(site):
    return site.with_token("ada")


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
