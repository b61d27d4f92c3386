"""One patient's small mammograms, drawings and reports, to teach a home with."""

from dataclasses import replace
from functools import cache

from likecase.cases import Box, Origin
from likecase.demo import objects, phantoms
from likecase.storage import doubts
from tests.support import dicom
from tests.support.hl7 import message, obr, obx
from tests.support.node import arrive, cases, study, work

ONE_MASS = "Left breast: an 18 mm irregular mass in the upper outer quadrant. BI-RADS 4. Right breast: BI-RADS 1."
NEGATIVE = "No mass or distortion in either breast. BI-RADS 1."
MALIGNANT = "Core biopsy of the left breast mass: invasive ductal carcinoma."
BENIGN = "Core biopsy of the left breast mass: fibroadenoma."


@cache
def _phantom():
    return phantoms.mammogram(0, True, size=320)


class Visit:
    """A study of patient A with one image, on which the mass measures 17 mm."""

    def __init__(self, day="20240115", side="L", patient="A"):
        self.study = study(patient, accession=f"ACC{day}{side}", date=day)
        self.mass, self.normals = _phantom().mass, _phantom().normals
        self.image = self.view("CC", side)

    def view(self, name, side="L"):
        return objects.mammogram(self.study, _phantom().image, side, name)

    def drawing(self, label=None, box: Box | None = None, shift=0):
        box = box or self.mass
        return objects.drawing(self.image, [replace(box, x=box.x + shift)], label)

    def ruler(self, millimetres):
        x, y = self.mass.centre if millimetres < 30 else (150, 100)
        half = millimetres / _phantom().image.spacing[0] / 2
        return dicom.ohif_drawing(self.study, self.image, [("POLYLINE", [x - half, y, x + half, y])], tool="Length")

    def report(self, text, *more, **options):
        return objects.report(self.study, text, *more, **options)


def tell(home, text, day="20240201", status="F", **order):
    """Has the home learn from an HL7 result of patient A, under an accession number of its own."""
    order = {"f18": f"PATH{day}", "f22": day, **order}
    raw = message("PID|||A", obr(status, **order), *(obx(line, status) for line in text.splitlines()))
    arrive(home.inbox, raw, raw.hex(), Origin("RIS"), ".hl7")
    work(home)


def masses(home):
    return [case for case in cases(home) if case.label == "mass" and case.patient.id == "A"]


def pathologies(home):
    return [case.pathology for case in masses(home)]


def queue(home):
    return doubts.waiting(home.database)


def questions(home):
    return [(one.doubt.question, one.doubt.reason) for one in queue(home)]
