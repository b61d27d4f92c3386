import pytest

from likecase.dicom.reading.captions import names_something
from tests.support import dicom
from tests.support.dicom import STUDY, annotation, read


@pytest.mark.parametrize(
    "caption",
    [
        "Area: 123.4 mm²\r\nMean: 1034 SD: 56.1\r\nMin/Max: 800/1300",
        "Fläche: 1,2 cm²  Mittelwert: 1034  Std.-Abw.: 56,1",
        "Surface = 123 mm2 ; Valeur moyenne = 1034 ; Écart-type = 56",
        "Área 123,4 mm², Média 1034,2, Desvio padrão 56,1",
        "Pinta-ala: 123,4 mm², Keskiarvo: 1034, Keskihajonta: 56",
        "Площадь: 123,4 мм² Среднее значение: −650 HU",
        "面積：123.4mm² 平均値：1034 標準偏差：56",
        "면적: 12.3 cm2",
        "Terület: 12 mm^2\nKerület: 40 mm",
        "Hauteur : 12 mm",
        "Länge 18,2 mm",
        "长度: 18.2毫米",
        "18.2 x 12.0 mm",
        "L: 18.2 mm W: 12.0 mm",
        "Long axis 18 mm, short axis 12 mm",
        "Átlag: 1034,5",
        "Segment 2",
    ],
)
def test_statistics_are_no_name_in_any_language(caption):
    assert not names_something(caption)


@pytest.mark.parametrize(
    "name",
    [
        "Cyst 12 mm",
        "Seroma: 12 mm",
        "Lymph node: 8 mm\nArea: 50 mm²",
        "Kalk, Fläche: 12 mm²",
        "Abscess\nArea: 12 mm², Mean: 300",
        "Mikrokalk 3",
        "BI-RADS: 4",
        "stable since 2019",
        "낭종 면적: 12.3 cm2",
    ],
)
def test_a_name_beside_statistics_is_still_a_name(name):
    assert names_something(name)


def test_a_captioned_box_is_unnamed_unless_the_caption_labels_it(tmp_path):
    captions = {"Oberfläche: 12,5 mm² Mittlere Dichte: 310": None, "Mass: 12.5 mm² Mean: 310": "mass"}
    for caption, label in captions.items():
        circle = annotation("CIRCLE", [30, 30, 35, 30], text=caption)
        (drawing,) = read(tmp_path, dicom.presentation_state(STUDY, dicom.small_mammogram(), [circle])).drawings
        assert (drawing.label, drawing.text) == (label, caption if label else "")
