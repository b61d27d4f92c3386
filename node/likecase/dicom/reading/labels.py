"""The label that a drawing's codes and words give it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from likecase.cases import Drawing, Evaluation, Label
from likecase.dicom.attributes import Concept, ImageReference
from likecase.dicom.own import OWN_WORDS
from likecase.dicom.reading import limits
from likecase.dicom.reading.captions import fold, names_something
from likecase.dicom.reading.shapes import Extent
from likecase.settings import LabelWords

_CODES: dict[str, Label] = {
    "SCT:129788004": "mass",
    "SCT:4147007": "mass",
    "DCM:111287": "normal",
    "SCT:17621005": "normal",
}
_MOST_EVALUATIONS = 100
_DENIAL_BEFORE = re.compile(r"\b(no|not|non|without|negative for|pseudo|sem|nao|sin|pas|sans|keine?|geen|ausencia)\b")
_DENIAL_AFTER = re.compile(r"\W*(is |was )?(no$|not|absent|resolved|removed|excised|like|effect|ausente|nao)\b")
_DOUBT = re.compile(
    r"\?|\b(rule[ds]? out|r/o|exclud\w+|(possibl[ey]|probabl[ey]|likely)(?! benign| malignant)|unlikely|maybe|query"
    r"|question\w*|suspect\w*|suspicio\w+ (of|for)|uncertain|equivocal|versus|vs|or"
    r"|possivel|provavel|suspeita de|excluir|descartar|duvid\w+)\b"
)


@dataclass
class Naming:
    """All that one drawing is called."""

    codes: list[Concept] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    identifiers: list[str] = field(default_factory=list)
    """Tracking identifiers are mostly made up by the viewer, so they count only where they hold a label's word."""
    evaluations: list[Evaluation] = field(default_factory=list)
    by_device: bool = False
    ours: bool = False

    def drawing(self, image: ImageReference, extent: Extent, words: LabelWords) -> Drawing:
        """The drawing of this extent, with the label that its names give it."""
        texts = [*self.texts, *(code.meaning for code in self.codes)]
        limits.LABEL_CHARACTERS.check(sum(map(len, texts + self.identifiers)))
        ours = self.ours or any(OWN_WORDS.search(text) for text in texts + self.identifiers)
        texts += [name for name in self.identifiers if _claims([OWN_WORDS.sub("", name)], words)]
        texts = [OWN_WORDS.sub("", text).strip() for text in texts]
        texts = [text for text in texts if names_something(text) or _claims([text], words)]

        claims = _claims(texts, words) | {(_CODES[code.key], True) for code in self.codes if code.key in _CODES}
        affirmed = [label for label, sure in claims if sure]
        label = affirmed[0] if len(affirmed) == 1 and (affirmed[0], False) not in claims else None
        return Drawing(
            image_uid=image.uid,
            frame=image.frame,
            names_frame=image.names_frame,
            box=extent.box,
            shape=extent.shape,
            long_axis=extent.long_axis,
            label=label,
            evaluations=tuple(dict.fromkeys(self.evaluations))[:_MOST_EVALUATIONS],
            text="; ".join(dict.fromkeys(texts)),
            by_person=label is not None if ours else not self.by_device,
        )


def _claims(texts: Iterable[str], words: LabelWords) -> set[tuple[Label, bool]]:
    """Each label that is mentioned, and whether it is affirmed rather than denied or doubted."""
    labels, pattern = _vocabulary(words)
    claims = set()
    for clause in (clause for text in texts for clause in re.split(r"[,;\n]|\.\s", fold(text))):
        for match in pattern.finditer(clause):
            before, after = clause[: match.start()][-80:], clause[match.end() :][:80]
            doubted = _DOUBT.search(f"{before} {after}") or _DENIAL_BEFORE.search(before) or _DENIAL_AFTER.match(after)
            claims.add((labels[match[0]], not doubted))
    return claims


@cache
def _vocabulary(words: LabelWords) -> tuple[dict[str, Label], re.Pattern[str]]:
    lists: dict[Label, tuple[str, ...]] = {"mass": words.mass, "normal": words.normal}
    labels = {fold(word): label for label, listed in lists.items() for word in listed if fold(word)}
    # The longest comes first, so that "no mass" is one term and not a denied "mass".
    terms = "|".join(map(re.escape, sorted(labels, key=len, reverse=True))) or "(?!)"
    return labels, re.compile(rf"(?<![^\W\d])(?:{terms})(?![^\W\d])")
