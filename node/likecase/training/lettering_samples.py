"""Squares of tissue with and without drawn lettering, on which the lettering detector is trained and measured."""

import string
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from likecase.lettering.detector import Grey

Floats = NDArray[np.float32]

SIDE = 96
LEAST_HEIGHT, MOST_HEIGHT = 6.0, 32
"""Of a capital, in pixels. Smaller letters cannot be read, and larger ones are found on a reduced picture."""

_DRAWN_HEIGHT = 40
_LATIN = [string.ascii_uppercase, string.ascii_uppercase + string.digits, string.ascii_lowercase, string.digits]
_OTHER_SCRIPTS = ["".join(map(chr, range(*ends))) for ends in ((0x391, 0x3A2), (0x410, 0x450), (0x4E00, 0x6200))]


def line_of_text(rng: Generator, fonts: Sequence[Path]) -> Grey:
    """Random words, white on black, with capitals of about `_DRAWN_HEIGHT` pixels."""
    font = ImageFont.truetype(fonts[int(rng.integers(len(fonts)))], round(_DRAWN_HEIGHT / 0.72))
    missing = bytes(font.getmask("\uffff"))
    latin, other = (
        [one for one in group if bytes(font.getmask(one[1])) != missing] for group in (_LATIN, _OTHER_SCRIPTS)
    )
    alphabets = other if other and (not latin or rng.random() < 0.1) else latin
    alphabet = alphabets[rng.integers(len(alphabets))]
    words = ["".join(alphabet[at] for at in rng.integers(len(alphabet), size=rng.integers(4, 9))) for _ in range(3)]
    text = str(rng.choice(list("  ^-/.,")) if latin else "").join(words[: rng.integers(1, 4)])
    sheet = Image.new("L", (len(text) * 70, 100))
    if text.isascii() and rng.random() < 0.2:
        face, thickness = int(rng.integers(5)), int(rng.integers(2, 9))
        scale = cv2.getFontScaleFromHeight(face, _DRAWN_HEIGHT)
        pixels = cv2.putText(np.array(sheet), text, (10, 70), face, scale, (255,), thickness, cv2.LINE_AA)
    else:
        ImageDraw.Draw(sheet).text((10, 10), text, 255, font, stroke_width=int(rng.choice([0, 0, 0, 1, 2])))
        pixels = np.array(sheet)
    left, top, width, height = cv2.boundingRect(pixels)
    return np.pad(pixels[top : top + height, left : left + width], 8).astype(np.uint8)


def ink(rng: Generator, line: Grey, height: float, centre: Sequence[float], shape: tuple[int, ...]) -> Floats:
    """How much of each pixel a line covers, once it is turned, perhaps mirrored, and made crisp or soft."""
    scale = height / _DRAWN_HEIGHT
    size = max(round(line.shape[1] * scale * rng.uniform(0.8, 1.25)), 1), max(round(line.shape[0] * scale), 1)
    small = cv2.resize(line[:, :: rng.choice([1, 1, -1])], size, interpolation=cv2.INTER_AREA)
    middle = size[0] // 2, size[1] // 2
    matrix = cv2.getRotationMatrix2D(middle, rng.uniform(0, 360) if rng.random() < 0.3 else 90.0 * rng.integers(4), 1)
    matrix[:, 2] += np.round(centre) - middle
    cover: NDArray = cv2.warpAffine(small, matrix, shape[::-1]).astype(np.float32) / max(int(small.max()), 1)
    edge = rng.random()
    if edge < 0.2 and height > 7:
        return (cover > 0.4).astype(np.float32)
    if edge > 0.55:
        cover = cv2.GaussianBlur(cover, (0, 0), (height - 3) * rng.uniform(0.02, 0.12))
    return np.asarray(cover / max(float(cover.max()), 0.3), np.float32)


def written(rng: Generator, picture: Floats, cover: Floats) -> Floats:
    """The picture with white, black, grey or translucent ink where `cover` says."""
    style = rng.random()
    if style < 0.1:  # outlined
        picture = picture * (1 - cv2.dilate(cover, np.ones((3, 3), np.uint8)))
    if style < 0.65:
        return picture + cover * (rng.choice([255, 255, 255, 0, 0, rng.uniform(0, 255)]) - picture)
    return np.clip(picture + cover * rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(10), np.log(120))), 0, 255)


def is_legible(picture: Floats, marked: Floats, cover: Floats) -> bool:
    """Whether the strokes stand out from the texture under them."""
    if not (strokes := cover > 0.5).any():
        return False
    texture = np.abs(picture - cv2.blur(picture, (7, 7)))[strokes].mean()
    return bool(np.percentile(np.abs(marked - picture)[strokes], 40) > max(10, 3 * texture))


def breast_square(rng: Generator, breast: Grey) -> Floats:
    """A piece of a breast at any scale, at times with calcifications."""
    square = _piece(rng, breast, np.exp(rng.uniform(np.log(0.12), np.log(3))), cv2.BORDER_CONSTANT)
    square = square * rng.uniform(0.7, 1.3) if rng.random() < 0.4 else _processed(rng, square)
    if rng.random() < 0.2:
        specks = np.zeros(square.shape, np.uint8)
        for x, y in rng.normal(SIDE / 2, rng.uniform(6, 40), (rng.integers(1, 40), 2)).astype(int).tolist():
            axes = rng.integers(0, 4, 2).tolist()
            cv2.ellipse(specks, (x, y), axes, rng.uniform(0, 180), 0, 360, (rng.uniform(15, 120),), cv2.FILLED)
        square += cv2.GaussianBlur(specks, (0, 0), rng.uniform(0.4, 1.5))
    return square


def ct_square(rng: Generator, crops: Sequence[NDArray[np.int16]]) -> Floats:
    """Crops of CT slices in Hounsfield units, joined along curves, in a lung or a soft-tissue window."""
    scale = np.exp(rng.uniform(np.log(0.3), np.log(2.2)))
    units, *others = (_piece(rng, crops[at], scale, cv2.BORDER_REFLECT) for at in rng.integers(len(crops), size=3))
    for other in others if scale < 1.4 else ():
        units += (other - units) * np.clip(_noise(rng, 40) * 10, 0, 1)
    if rng.random() < 0.2:  # soft tissue and bone, as in the mediastinum and abdomen, with pockets of air
        tissue = (
            np.clip(_noise(rng, rng.uniform(8, 30)) * 6, -1, 1) * 80 + np.clip(_noise(rng, 12) * 8 - 10, 0, 1) * 400
        )
        tissue -= np.clip(_noise(rng, rng.uniform(3, 12)) * 4 - 4, 0, 1) * np.clip(_noise(rng, 40) * 3, 0, 1) * 900
        units += (tissue - units) * np.clip(_noise(rng, 60) * 12 + 6, 0, 1)
    elif rng.random() < 0.35:  # diffuse disease: patches, and at times a net within them
        disease = np.clip(_noise(rng, rng.uniform(6, 30)) * rng.uniform(1, 4), 0, 1)
        net = np.exp(-((_noise(rng, rng.uniform(2.5, 8)) / rng.uniform(0.2, 0.8)) ** 2))
        units = np.maximum(units, -850 + disease * (rng.uniform(0, 600) + rng.uniform(0, 600) * net))
    level, width = rng.uniform(-750, -350), rng.uniform(900, 1700)
    if rng.random() < 0.2:
        level, width = rng.uniform(20, 150), rng.uniform(350, 900)
    square = np.clip((units - level) / width + 0.5, 0, 1) * 255
    if rng.random() < 0.35:  # the edge of what is shown, which is outlined on a coarser grid
        side = int(rng.integers(SIDE // 4, SIDE + 1))
        square *= cv2.resize((cv2.resize(_noise(rng, 90), (side, side)) > -0.5).astype(np.float32), (SIDE, SIDE)) > 0.5
    return square.astype(np.float32)


def pattern_square(rng: Generator) -> Floats:
    """Sharp shapes that are no letters: blobs, nets, wires, clips and rings."""
    field: NDArray = _noise(rng, rng.uniform(2, 30))
    if rng.random() < 0.5:
        field = np.exp(-((np.hypot(field, _noise(rng, rng.uniform(2, 12))) / rng.uniform(0.15, 0.5)) ** 2))
    if rng.random() < 0.5:  # as a coarse image looks when it is enlarged
        field = cv2.resize(field[: SIDE // 2, : SIDE // 2], (SIDE, SIDE))
    return np.asarray(rng.uniform(30, 160) + np.tanh(field * rng.uniform(0.3, 4)) * rng.uniform(5, 130), np.float32)


def sample(rng: Generator, square: Floats, line: Grey | None) -> tuple[Grey, Floats]:
    """The square as a scanner or a figure may show it, with the line if that is legible, and where the line is."""
    if rng.random() < 0.3:
        square = square + rng.uniform(0.3, 2) * (square - cv2.GaussianBlur(square, (0, 0), rng.uniform(0.7, 3)))
    if rng.random() < 0.5:
        square = square + _noise(rng, rng.uniform(1, 2.5)) * rng.uniform(0, 7) * (square > 0)
    square = np.clip(square, 0, 255).astype(np.float32)
    if rng.random() < 0.15:
        _add_device(rng, square)
    cover = np.zeros_like(square)
    for _ in range(3 if line is not None else 0):
        assert line is not None
        height = np.exp(rng.uniform(np.log(LEAST_HEIGHT), np.log(MOST_HEIGHT)))
        tried = ink(rng, line, height, rng.uniform(0.25 * SIDE, 0.75 * SIDE, 2).tolist(), square.shape)
        if is_legible(square, marked := written(rng, square, tried), tried):
            square, cover = marked, tried
            break
    picture = square.round().astype(np.uint8)
    if rng.random() < 0.6:
        jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 98))])[1]
        picture = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.uint8)
    return picture, cover


def _add_device(rng: Generator, square: Floats) -> None:
    """Draws a wire, an arrow, a ring or a frame."""
    start, end = rng.integers(-20, SIDE + 20, (2, 2)).tolist()
    pen = (float(rng.choice([255, 255, 0])),), int(rng.integers(1, 5))
    if (shape := rng.integers(4)) == 0:
        cv2.circle(square, start, int(rng.integers(3, 60)), *pen)
    else:
        (cv2.line, cv2.arrowedLine, cv2.rectangle)[shape - 1](square, start, end, *pen)


def _piece(rng: Generator, pixels: NDArray, scale: float, border: int) -> Floats:
    """A turned square about a random point, enlarged by `scale`."""
    centre = rng.uniform(0.15, 0.85, 2) * pixels.shape[::-1]
    side = SIDE * min(max(round(1 / scale), 1), 3)
    turn = rng.uniform(0, 360) if rng.random() < 0.5 else 90.0 * rng.integers(4)
    matrix = cv2.getRotationMatrix2D(centre.tolist(), turn, scale * side / SIDE)
    matrix = matrix + np.outer(side / 2 - centre, [0, 0, 1])
    flags = cv2.INTER_NEAREST if scale < 2 and rng.random() < 0.2 else cv2.INTER_LINEAR
    piece = cv2.warpAffine(pixels, matrix, (side, side), flags=flags, borderMode=border)
    return cv2.resize(piece, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)


def _processed(rng: Generator, square: Floats) -> Floats:
    """A piece of film as a digital unit would show it: dark fat, and detail of every size brought out."""
    inside = (square > 0).astype(np.float32)
    side = int(rng.integers(3, 16)) * 2 + 1
    around = cv2.blur(square, (side, side)) / (cv2.blur(inside, (side, side)) + 1e-3)
    detail = (square - around) * inside
    detail *= rng.uniform(3, 28) / max(float(np.abs(detail).sum() / (inside.sum() + 1)), 1)
    level = around * rng.uniform(0.3, 1) + rng.uniform(0, 60) + detail
    return np.asarray(255 * np.clip(level / 255, 0, 1) ** rng.uniform(0.9, 1.8) * inside, np.float32)


def _noise(rng: Generator, grain: float) -> Floats:
    """Smooth noise of about unit variance, whose blobs are about `grain` pixels wide."""
    coarse = rng.standard_normal((round(SIDE / grain) + 2,) * 2, np.float32)
    return np.asarray(cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC), np.float32)
