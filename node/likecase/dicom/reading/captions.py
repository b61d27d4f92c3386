"""Tells a drawing's name from the default names and statistics that viewers write beside it, in any language."""

import re
import unicodedata


def fold(text: str) -> str:
    """Lower case without accents, and with one space for each run of spaces, hyphens and underscores."""
    bare = "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))
    return re.sub(r"[ \t_-]+", " ", bare).strip()


def _any_of(words: str) -> str:
    return "|".join(sorted(fold(words).split(), key=len, reverse=True))


_VIEWER_WORDS = _any_of(
    """segment segmentation roi region of interest annotation measurement tissue label ruler line box rectangle ellipse
    circle polygon freehand bidirectional area surface length width height depth perimeter circumference diameter radius
    distance long short major minor axis size volume mean average avg median min max minimum maximum std stddev stdev
    dev sd standard deviation sum count pixel pixels value l w h d r p a x y
    fläche länge breite höhe umfang durchmesser abstand distanz strecke mittelwert mittel abw messung
    aire longueur largeur hauteur périmètre diamètre rayon moyenne moy écart type mesure
    superficie longitud ancho anchura alto altura perímetro diámetro distancia media promedio desv medida medición
    comprimento largura raio desvio padrão lunghezza larghezza altezza distanza misura
    oppervlakte lengte breedte afstand gemiddelde längd bredd avstånd længde lengde avstand pituus leveys etäisyys
    długość szerokość odległość średnica délka šířka vzdálenost hossz távolság lungime distanță uzunluk mesafe çap
    panjang jarak длина ширина высота расстояние диаметр периметр довжина відстань μήκος απόσταση طول الطول المسافة אורך
    מרחק 长度 長度 宽度 距离 距離 直径 周长 長さ 幅 長径 短径 길이 거리 직경"""
)
_OTHER_FINDINGS = re.compile(
    fold(
        r"c[iy]st|[kz][iy]st|quist|cisto|calc(?!ul)|[kw]al[kc]|zwap|l[iy]+[nm](ph|f)|\bnode|\bln\b|gangl|clip|scar|cicatri|narbe"
        r"|a[s]+[iy]m+etr|distor|fibro|lipom|oma\b|implant|nipple|mamil|pezon|skin|haut\b|duct|vessel|arte[rf]|кист|кальц"
        r"|囊|嚢|钙化|石灰化|淋巴|リンパ|낭종|석회"
    )
)
"""Findings other than masses. Beside a statistic they are still a name, so that the drawing is not taken for a mass."""
_LENGTHS = _any_of("mm cm µm px pix мм см 毫米 厘米")
_OTHER_UNITS = _any_of("hu uh he ml cc gy deg ед")
_QUANTITY = re.compile(
    r"(?P<name>[^\d\n;|:=]{0,40})(?P<separator>[:=]?) ?[+−]? ?(?P<number>\d[\d.,]*)"
    rf"(?: ?(?:(?P<length>{_LENGTHS})(?P<power>\^?[23])?|(?P<unit>{_OTHER_UNITS}|°|%))(?![^\W\d]))?"
)
_NAMES_NOTHING = re.compile(rf"\{{\w+\}}|(?<![^\W\d])({_VIEWER_WORDS}|{_LENGTHS}|{_OTHER_UNITS})(?![^\W\d])|[\W\d_]")


def names_something(text: str) -> bool:
    """Whether a text says more than a viewer's default name, a template or a caption of statistics.

    A statistic is known by its form, whatever its language: a name with an area, a volume or an intensity, or several
    names that each have a value. A single length could follow a finding's name, so there the word must be a known one.
    """
    folded = fold(text)
    if _OTHER_FINDINGS.search(folded):
        return True
    named = [
        found for found in _QUANTITY.finditer(folded) if _NAMES_NOTHING.sub("", found["name"]) or found["separator"]
    ]
    several = len(named) > 1 and any(found["separator"] or found["power"] or found["unit"] for found in named)

    def without_statistic(found: re.Match[str]) -> str:
        is_intensity = found["separator"] and not found["length"] and re.search(r"[.,]\d|\d{3}", found["number"])
        is_listed = several and (found["separator"] or found["length"] or re.search(r"[.,]\d|\d{2}", found["number"]))
        return " " if found["power"] or found["unit"] or is_intensity or is_listed else found[0]

    return bool(_NAMES_NOTHING.sub("", _QUANTITY.sub(without_statistic, folded)))
