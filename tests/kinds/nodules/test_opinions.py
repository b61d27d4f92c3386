import pytest

from likecase.cases import Code, Evaluation
from likecase.kinds.nodules.opinions import Opinion, from_evaluations, from_words


@pytest.mark.parametrize(
    ("text", "label", "traits"),
    [
        ("nodule", "", ""),
        ("Suspicious spiculated nodule", "suspicious", "spiculated"),
        ("nodule, not suspicious", "unsuspicious", ""),
        ("non-calcified spiculated part-solid nodule", "", "part-solid, spiculated, not calcified"),
        ("Solid nodule without spiculation or calcification", "", ""),
        ("Solid nodule without calcification", "", "solid, not calcified"),
        ("non-solid nodule, Lung-RADS 2", "unsuspicious", "ground-glass"),
        ("subsolid nodule, Lung-RADS 4B", "suspicious", ""),
        ("sub-solid nodule", "", ""),
        ("nodule, not benign", "", ""),
        ("benign or malignant nodule", "", ""),
        ("malignant nodule cannot be excluded", "", ""),
        ("less suspicious nodule", "", ""),
        ("benign nodule; suspicious", "", ""),
        ("ground-glass nodule with a solid core", "", ""),
        ("Nódulo sólido espiculado, suspeito", "suspicious", "solid, spiculated"),
        ("nódulo não calcificado", "", "not calcified"),
    ],
)
def test_only_plain_statements_are_read_from_words(text, label, traits):
    opinion = from_words([text])
    assert (opinion.label, ", ".join(opinion.traits.values())) == (label, traits)


def reading(malignancy, texture, spiculation, calcification="RID28473"):
    values = {
        "RID36042": Code(f"90{malignancy}", "99LIDCQIICR", f"{malignancy} out of 5"),
        "C41144": Code(texture),
        "C25563": Code("RID5707"),
        "C28749": Code(str(spiculation)),
        "C3672": Code(calcification),
    }
    return [Evaluation(Code(name), value) for name, value in values.items()]


def test_readers_grades_are_averaged_before_they_are_cut_into_classes():
    opinion = from_evaluations([reading(5, "RID50151", 5), reading(3, "RID50153", 2), []])
    traits = {"attenuation": "part-solid", "calcification": "not calcified", "margins": "spiculated"}
    assert opinion == Opinion("suspicious", 4, 2, traits)
    assert from_evaluations([reading(1, "RID50151", 1, "RID5741")]).traits["calcification"] == "calcified"


def test_a_grade_outside_the_scale_is_no_rating():
    assert from_evaluations([[Evaluation(Code("RID36042"), Code("73", "", "%"))]]) == Opinion()
