import pytest

from likecase.text.breast.cells import margin_terms, shape_terms


@pytest.mark.parametrize(
    ("terms", "cell", "expected"),
    [
        (shape_terms, "irregular-architectural_distortion", "irregular, architectural distortion"),
        (shape_terms, "LOBULATED-LYMPH_NODE", "lobulated, lymph node"),
        (shape_terms, "asymmetric_breast_tissue-focal_asymmetric_density", "asymmetry, focal asymmetry"),
        (shape_terms, "round (ask Mrs Smith)", "round"),
        (shape_terms, "ovalado", "oval"),
        (shape_terms, "spiculated", ""),
        (margin_terms, "ill_defined-spiculated", "ill-defined, spiculated"),
        (margin_terms, "circumscribed-obscured-microlobulated", "circumscribed, obscured, microlobulated"),
        (margin_terms, "N/A", ""),
    ],
)
def test_a_cell_becomes_terminology_names(reader, terms, cell, expected):
    assert terms(reader, cell) == expected
    assert terms(reader, expected) == expected
