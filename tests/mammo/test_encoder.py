import cv2
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from likecase.cases import Box, Image
from likecase.demo.phantoms import mammogram
from likecase.dicom.pixels import read_image, read_picture
from likecase.kinds.mammography.labelled import by_image, held_out, read_labelled
from likecase.mammo.encoder import encode
from likecase.mammo.patches import Mammogram, resized
from likecase.mammo.proposals import SCORE_THRESHOLD, propose

PHANTOMS = [mammogram(seed, mass=True) for seed in range(4)]


def encoded(image, *boxes):
    opened = Mammogram(image)
    return encode([opened.patch(box) for box in boxes])


def test_masses_are_nearer_to_masses_than_to_normals_and_no_tissue_is_doubted():
    encodings = [e for phantom in PHANTOMS for e in encoded(phantom.image, phantom.mass, phantom.normals[0])]
    vectors = np.stack([encoding.vector for encoding in encodings])
    assert not any(encoding.doubt for encoding in encodings)
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (vectors[::2] @ vectors[::2].T).min() > (vectors[::2] @ vectors[1::2].T).max()


def test_the_lesion_vectors_of_unseen_masses_lie_nearest_to_those_of_the_same_outcome(data):
    rows = [r for r in read_labelled(data / "mammo/library.csv") if r.label == "mass" and held_out(r.patient, 0.1)]
    masses = [(region, opened.patch(region.box)) for opened, regions in by_image(rows[::2]) for region in regions]
    vectors = np.array([encoding.lesion_vector for encoding in encode([patch for _, patch in masses])])
    patients = np.array([region.patient.id for region, _ in masses])
    malignant = np.array([region.pathology == "malignant" for region, _ in masses])
    nearest = np.argsort(np.where(patients[:, None] == patients, 2, -vectors @ vectors.T), axis=1)[:, :15]
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert roc_auc_score(malignant, malignant[nearest].mean(axis=1)) > 0.7


def test_a_mirrored_finer_image_with_other_contrast_gives_nearly_the_same_vector():
    image, box = PHANTOMS[0].image, PHANTOMS[0].mass
    pixels = (255 * (resized(image.pixels[:, ::-1], 2400, 3200) / 255) ** 1.5).astype(np.uint8)
    twin = Box(2400 - 4 * (box.x + box.width), 4 * box.y, 4 * box.width, 4 * box.height)
    assert encoded(image, box)[0].vector @ encoded(Image(pixels), twin)[0].vector > 0.95


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((800, 600)),
        np.full((800, 600), 128),
        np.random.default_rng(0).integers(0, 256, (800, 600)),
        np.random.default_rng(0).normal(120, 12, (800, 600)),
        np.indices((800, 600))[1] / 3,
        80 + 90 * ((np.indices((800, 600)) // 25).sum(0) % 2),
        cv2.putText(np.zeros((800, 600), np.uint8), "R MLO", (200, 420), 0, 2, 255, 6),
    ],
    ids=["black", "flat", "uniform noise", "mild noise", "ramp", "chessboard", "label"],
)
def test_what_is_not_tissue_is_doubted_and_still_has_a_vector(pixels):
    (encoding,) = encoded(Image(pixels.astype(np.uint8)), Box(260, 360, 80, 80))
    assert encoding.doubt
    assert np.linalg.norm(encoding.vector) == pytest.approx(1, abs=1e-5)


def test_most_regions_of_chest_slices_are_doubted(data):
    doubted = []
    for path in sorted((data / "chest-slices/images").iterdir())[::18]:
        image = read_picture(path)
        height, width = image.pixels.shape
        doubted.append(bool(encoded(image, Box(0.2 * width, 0.45 * height, 0.15 * width, 0.15 * width))[0].doubt))
    assert np.mean(doubted) > 0.9


@pytest.mark.parametrize("name", ["ge-presentation-jpeg-lossless", "film-secondary-capture-j2k"])
def test_other_scanners_are_not_doubted(data, name):
    image = read_image(data / f"dicom/mg/{name}.dcm")
    proposals = propose(Mammogram(image))
    assert proposals[0].score > SCORE_THRESHOLD
    assert not any(encoding.doubt for encoding in encoded(image, *(proposal.box for proposal in proposals)))
