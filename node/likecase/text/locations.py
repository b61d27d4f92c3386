"""Reads where in an organ a finding lies and how large it is, and tells whether two can be the same."""

from collections.abc import Iterator

from likecase.text.parsing.statements import Statement
from likecase.text.records import BiopsyResult, Finding, Located

SIZE_RATIO = 2.0
SIZE_SLACK_MM = 5.0
"""Two measurements of one finding may differ by this ratio, or by this much: modalities and readers disagree."""

_PARTS = {
    "upper outer quadrant": ("upper", "outer"),
    "upper inner quadrant": ("upper", "inner"),
    "lower outer quadrant": ("lower", "outer"),
    "lower inner quadrant": ("lower", "inner"),
    "axillary tail": ("upper", "outer"),
    "lingula": ("upper lobe",),
    "lateral": ("outer",),
    "medial": ("inner",),
    **{name: (name,) for name in ("upper", "lower", "retroareolar", "upper lobe", "middle lobe", "lower lobe")},
}
_EXCLUSIVE = ({"upper", "lower"}, {"outer", "inner"}, {"upper lobe", "middle lobe", "lower lobe"})
_HOURS = {f"{hour} o'clock": hour for hour in range(1, 13)}
_UNITS = {"mm": 1, "cm": 10}
_LANDMARKS = {"nipple", "skin", "pleura", "depth", "distance", "chest wall", "retroareolar"}
_TOWARDS = {
    "preposition",
    "definite",
    "article",
    "to",
    "posterior",
    "upper",
    "lower",
    "lateral",
    "medial",
    "left",
    "right",
}
_MASS_NAMES = ("mass", "nodule")


def site_in(statement: Statement, start: int, end: int, side: str) -> frozenset[str]:
    """Returns the parts of an organ that a stretch of a sentence names. A clock position adds its quadrant."""
    names = statement.names
    parts = {part for name in names[start:end] for part in _PARTS.get(name, ())}
    for place in statement.places("clock"):
        around = (names[at] for at in (place - 1, place + 1) if start <= at < end and start <= place < end)
        if hour := next((int(name) for name in around if name.isdecimal() and len(name) < 3), 0):
            parts |= _clock(hour, side)
    return frozenset(parts)


def names_two_places(statement: Statement, start: int, end: int) -> bool:
    """Tells whether a stretch gives two measured places, as in "12 mm at 2 o'clock and 8 mm at 9 o'clock"."""
    joins = [at for at in range(start, end) if statement.terms[at].cue == "and"]
    return any(
        size_in(statement, start, at)
        and size_in(statement, at, end)
        and not sites_agree(site_in(statement, start, at, ""), site_in(statement, at, end, ""))
        for at in joins[:3]
    )


def _clock(hour: int, side: str) -> set[str]:
    if hour > 12:
        return set()
    parts = {f"{hour} o'clock"}
    if hour % 6 != 3:
        parts.add("lower" if 3 < hour < 9 else "upper")
    if hour % 6 and side in ("L", "R"):
        parts.add("outer" if (hour < 6) == (side == "L") else "inner")
    return parts


def size_in(statement: Statement, start: int, end: int) -> float | None:
    """Returns the largest diameter in a stretch of a sentence, leaving out distances and earlier sizes."""
    return next(_sizes(statement, start, end), None)


def _sizes(statement: Statement, start: int, end: int) -> Iterator[float]:
    names, terms = statement.names, statement.terms
    read_to = start
    for unit in statement.places(*_UNITS):
        if not read_to < unit < end or terms[unit - 1].kind != "number":
            continue
        first, last = unit - 1, unit
        while first - 2 >= start and names[first - 1] == "x" and terms[first - 2].kind == "number":
            first -= 2
        while last + 2 < end and names[last + 1] == "x" and terms[last + 2].kind == "number":  # "12 mm x 15 mm"
            last += 2 + (last + 3 < end and names[last + 3] in _UNITS)
        read_to = last
        if _is_diameter(statement, first, last):
            numbers = [term.name.replace(",", ".") for term in terms[first : last + 1] if term.kind == "number"]
            if sound := [float(number) for number in numbers if number.count(".") < 2 and len(number) < 8]:
                yield round(max(sound) * _UNITS[names[unit]], 2)


def _is_diameter(statement: Statement, first: int, last: int) -> bool:
    names = statement.names
    landmark = next((at for at in range(last + 1, len(names)) if names[at] not in _TOWARDS), None)
    if landmark and names[landmark] in _LANDMARKS:
        is_site = names[landmark] in ("retroareolar", "pleura", "skin") and landmark == last + 1
        if not is_site and (names[landmark] != "retroareolar" or "to" in names[last:landmark]):
            return False
    lead = names[max(first - 3, 0) : first]
    is_earlier = "prior" in lead and not any(term.clinical for term in statement.terms[last : last + 4])
    return not is_earlier and "earlier size" not in lead[-1:] and {"depth", "distance"}.isdisjoint(lead[-2:])


def sites_agree(first: frozenset[str], second: frozenset[str]) -> bool:
    """Tells whether two sites can be one. A site that is not stated agrees with any."""
    for parts in _EXCLUSIVE:
        if first & parts and second & parts and not first & second & parts:
            return False
    hours = [[_HOURS[part] for part in site if part in _HOURS] for site in (first, second)]
    if all(hours):
        return any((a - b) % 12 in (0, 1, 11) for a in hours[0] for b in hours[1])
    for one, other in ((first, second), (second, first)):
        if one == {"retroareolar"} and len(other) == 2 and other <= {"upper", "lower", "outer", "inner"}:
            return False
    return True


def sizes_agree(first: float | None, second: float | None) -> bool:
    """Tells whether two diameters in millimetres can be one finding's. An unknown one agrees with any."""
    if first is None or second is None:
        return True
    small, large = sorted((first, second))
    return large <= max(small * SIZE_RATIO, small + SIZE_SLACK_MM)


def may_be_of(biopsy: BiopsyResult, finding: Located) -> bool:
    """Tells whether a biopsy can be of a finding: organ and side are the same, and nothing else differs.

    A finding that has no name is taken for a mass or nodule.
    """
    name = finding.name if isinstance(finding, Finding) else "mass"
    is_target = biopsy.target in ("", "mass" if name.endswith(_MASS_NAMES) else name)
    same_place = biopsy.organ == finding.organ and biopsy.side == finding.side != ""
    return (
        same_place
        and is_target
        and sites_agree(biopsy.site, finding.site)
        and sizes_agree(biopsy.size_mm, finding.size_mm)
    )
