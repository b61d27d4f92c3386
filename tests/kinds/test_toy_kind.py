"""A kind of case that another package installs works everywhere, with no change to the source.

The toy kind, "smudges", learns each box that is named "smudge", and finds others of about its brightness.
"""

import os
import sys
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from pydicom.sr import coding

from likecase.cases import Box, Case, Code, Match, Result, Tally, Vote
from likecase.demo import objects
from likecase.dicom.pixels import read_image
from likecase.kinds.labelling import Labeller
from likecase.kinds.protocol import Count, Kind
from likecase.library.generations import Generation
from likecase.library.inverted import ONE_LIST
from likecase.library.schema import CaseSchema, StoredCase
from likecase.library.segments import Postings
from likecase.search.index import CaseIndex
from likecase.search.prepared import PreparedCase
from likecase.search.ranking import Found, best_first, one_for_each_patient
from likecase.wording import NamedVote, Wording, percent
from tests.support.console import PASSWORD, Site
from tests.support.node import await_idle, likecase, list_text, make_home, mammogram, receive, served, study
from tests.support.peers import free_port, is_listening, stand_in_pacs, wait_until


@dataclass(frozen=True, kw_only=True)
class Smudge(Case):
    label: str


class StoredSmudge(StoredCase, kw_only=True):
    label: str


class SmudgeSchema(CaseSchema):
    name, reference_letter, case_type, stored_type = "smudges", "S", Smudge, StoredSmudge

    def classes(self, case):
        return [case.label]


def brightness(files, box):
    pixels = read_image(files[0]).pixels
    return bytes([int(pixels[int(box.y) : int(box.y + box.height), int(box.x) : int(box.x + box.width)].mean())])


def vector(material):
    return np.array([np.cos(material[0] / 255), np.sin(material[0] / 255)], np.float32)


class SmudgeIndex(CaseIndex):
    def fit_image_models(self, fitting):
        return {}

    def load_image_models(self, arrays, config):
        return None

    def image_entries(self, models, prepared):
        return {"vectors": Postings(ONE_LIST, vector(prepared.material))}

    def search_like(self, material, asker):
        with self.transaction() as cases:
            scored = Generation(cases).inverted("vectors").look_up(ONE_LIST).dot_products(vector(material))
            nearest = list(islice(one_for_each_patient(best_first(cases, *scored), asker), 2))
            matches = tuple(self.match(one, self.picture(cases.material(one.record.number))) for one in nearest)
        light = sum(match.label == "light" for match in matches)
        vote = Vote((Tally("light", light / 2, light, 0.5),), 2)
        result = Result(vote=vote, matches=matches, picture=self.picture(material))
        return Found(result, tuple(one.record.case.id for one in nearest), cases.state.generation)

    def match(self, neighbour, picture=None):
        record, score, rank = neighbour
        return Match(reference=record.reference, rank=rank, score=score, label=record.case.label, picture=picture)

    def picture(self, material):
        return np.full((8, 8), material[0], np.uint8)

    def facets(self, case, terms):
        return {"shade": [case.label]}

    def facet_values(self):
        return {"shade": ["light", "dark"]}


class SmudgeLabeller(Labeller):
    def prepare_cases(self, learning):
        prepared = []
        for image in learning.evidence.usable:
            for drawn in learning.evidence.drawn_on(image.instance):
                if drawn.drawing.text == "smudge":
                    material = learning.files.run(brightness, [image], drawn.drawing.box)
                    whose = {"patient": image.instance.patient, "study_uid": image.instance.study_uid}
                    case = Smudge(id=drawn.uid, label="light" if material[0] > 50 else "dark", **whose)
                    prepared.append(PreparedCase(case, image.digest, material))
        return prepared


class SmudgeWording(Wording):
    subject, has_montage, procedure = "smudge", True, Code("363679005", "SCT", "Imaging")

    def verdict(self, result):
        return f"Light vote {percent(result.vote.tally('light').vote)}: among {result.vote.voters} smudges"

    def overlay_votes(self, result):
        return [NamedVote("LIGHTVOTE", "Light vote", result.vote.tally("light").vote)]


class Smudges(Kind):
    schema, wording = SmudgeSchema(), SmudgeWording()
    title, noun, learns_from = "Smudges", "smudge", "drawings named smudge"
    asked_with = "a smudge"
    labels = dict.fromkeys(["light", "dark"], "")
    counts = (Count("light", "Light ones"),)
    filters = dict.fromkeys(["shade"], "Shade")

    def image_config(self, settings):
        return {"features": "brightness"}

    def vote_lacks(self, state):
        return ""

    def index_type(self):
        return SmudgeIndex

    def labeller(self):
        return SmudgeLabeller()

    def answers(self, request):
        return any(drawing.text == "smudge?" for drawing in request.lead.instance.drawings)

    def answer(self, request):
        (image,), (drawing,) = request.usable, request.lead.instance.drawings
        with request.opening([image]):
            found = request.indexes["smudges"].search_like(brightness([image.path], drawing.box), request.asker)
        request.add(replace(found, result=replace(found.result, image_uid=drawing.image_uid, box=drawing.box)), image)


def install(folder, monkeypatch):
    """Installs this file as a package, for the processes that are started from now on."""
    (about := folder / "smudges-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: smudges\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[likecase.kinds]\nsmudges = tests.kinds.test_toy_kind:Smudges\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), *sys.path]))


def drawn(patient_id, name, *, light):
    phantom, image = mammogram(study(patient_id))
    return image, objects.drawing(image, [phantom.mass if light else Box(0, 0, 8, 8)], name)


def test_a_toy_kind_is_taught_asked_listed_in_the_console_and_erased(tmp_path, monkeypatch):
    install(tmp_path / "packages", monkeypatch)
    monkeypatch.setattr(objects, "FINDINGS", {name: coding.Code(name, "99TOY", name) for name in ("smudge", "smudge?")})
    home = make_home(tmp_path / "home", console={"port": free_port()})
    site = Site(home)
    site.accounts.add("ada", "admin", PASSWORD)
    for patient_id, light in {"A": True, "B": True, "C": False}.items():
        receive(home, drawn(patient_id, "smudge", light=light))

    with stand_in_pacs(home.settings.peers[0].port) as pacs, served(home):
        await_idle(home)
        receive(home, drawn("D", "smudge?", light=True), asks=True)
        await_idle(home)
        assert "Light vote 100%: among 2 smudges" in list_text(pacs.stored)
        assert [one.Modality for one in pacs.stored] == ["SR", "SR", "OT"]

        wait_until(lambda: is_listening(home.settings.console.port), 120)
        client = site.logged_in("ada")
        assert "Smudges: 3 cases" in client.get("/status").text
        listing = client.get("/api/cases?kind=smudges&shade=light").json()
        assert (listing["total"], listing["facets"]) == (2, {"shade": {"light": 2, "dark": 1}})
        reference = listing["cards"][0]["reference"]
        assert reference in list_text(pacs.stored)
        assert reference in client.get("/cases?kind=smudges").text
        assert "Relabel as dark" in client.get(f"/cases/{reference}").text
        assert "Light vote 50%" in client.get(f"/cases/{reference}/similar").text

        assert "1 cases" in likecase(home.path, "forget", "--patient", "A").stdout
        assert client.get("/api/status").json()["smudges"] == {"cases": 2, "light": 1}
        assert client.get("/api/status").json()["answers"] == 0
