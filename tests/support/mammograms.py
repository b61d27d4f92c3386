"""Phantom mammograms as a table of regions."""

import csv

import cv2

from likecase.demo.phantoms import mammogram


def regions_table(folder, seeds, name="regions.csv"):
    """One patient for each seed, with a mass and two normal regions."""
    with (folder / name).open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(
            ["id", "patient", "image", "mm_per_px_x", "mm_per_px_y", "x", "y", "width", "height", "label", "shape"]
        )
        for seed in seeds:
            phantom = mammogram(seed, mass=True, size=400)
            cv2.imwrite(str(folder / f"{seed}.png"), phantom.image.pixels)
            for number, box in enumerate((phantom.mass, *phantom.normals[:2])):
                place = [f"{seed}.png", *phantom.image.spacing, box.x, box.y, box.width, box.height]
                table.writerow(
                    [f"<i>{seed}-{number}", f"P{seed}", *place, *(["normal", ""] if number else ["mass", "oval"])]
                )
    return folder / name
