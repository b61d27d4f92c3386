import pytest

from likecase.demo import objects, phantoms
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
