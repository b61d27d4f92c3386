"""Cuts text into sentences of tokens, in any script, and keeps each sentence's place in the text."""

import re
import unicodedata
from collections.abc import Container, Iterator
from enum import IntEnum
from typing import NamedTuple

from likecase.text.records import Span

MAX_SENTENCE_TOKENS = 200
"""A longer run is cut, which keeps the rules that look along a sentence linear in the text."""

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
# Unspaced scripts give overlapping pairs of characters, and a character that stands alone.
_PAIRS = re.compile(f"(?=([{_UNSPACED}]{{2}}|(?<![{_UNSPACED}])[{_UNSPACED}]))")
_RUN = re.compile(f"[{_UNSPACED}]+")
# The first choice keeps a core biopsy's category, such as B5b, in one piece. The last keeps a slash between words.
_TOKEN = re.compile(r"b(?<!\wb)[1-5][abc]?\b|[^\W\d_]+|[,:;?()]|\d+(?:[.,]\d+)*|/(?<=[a-z]{5}/)(?=[a-z]{5})")
_INVISIBLE = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\ufeff]")
_LINE = re.compile("[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*(?:\r\n|.|$)", re.DOTALL)
_HYPHENATED = re.compile(r"-(?<=[a-z]-)\r?\n(?=[a-z])")
_CONTRACTION = re.compile("n['’]t\\b")
_CLOCK = re.compile(r":(?<=\d:)\d\d\b(?! ?[mc]m)")
_DASH_AFTER_LABEL = re.compile(
    r"^(\W{0,4}[^\W\d][^\d:,;()=|\t–—-]{1,40}?)(?: [-–—]+(?:\s|$)|[=|\t–—])(?!\s*rads)", re.IGNORECASE
)
_TICK_BOX = re.compile(r"(\[ {0,2}[xX✓✔]? {0,2}\]|\( {1,2}\)|\( ?[xX] ?\)|[☐□☑☒■])")
_NEW_ITEM = re.compile(r"\d+[.)] |\d\w? [A-Z][a-z]{2}|[^:,.]{1,30}[:|\t]|[^:,.]{1,30}? [-–=] |.{0,40}\.{3}")
_BLANK_FIELD = re.compile(r"[:=] ?[-–—_*/]+$")
_ONE_WORD_FIELD = re.compile(r": *\w+$")
_FULL_LINE = 45
"""Past this many characters a line counts as full, since proportional type has no fixed width."""
_LEADER = re.compile(r"\.{3,}")
_STOP = re.compile(
    r"\.(?!(?<=\d\.)\d)(?!\.)(?<!\.\.\.)"
    r"(?<!\b[eip]\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b[Cc]at\.)(?<!\bCAT\.)(?<!prox\.)(?<!\b[LR]t\.)"
    r"|[!。．•·]|\"(?<= \") | (?<=\? )(?=[A-Z])"
)


class Gap(IntEnum):
    """What comes before a clause."""

    CLAUSE = 0
    SENTENCE = 1
    LINE = 2
    PARAGRAPH = 3


class Sentence(NamedTuple):
    tokens: list[str]
    gap: Gap
    span: Span


def tokens(text: str) -> list[str]:
    """Cuts text into words without case or accents, numbers, and the punctuation that bounds a statement."""
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKD", text))
        text = _RUN.sub(lambda run: f" {' '.join(_PAIRS.findall(run[0]))} ", text)
    return _TOKEN.findall(text.casefold())


def sentences(text: str, linking: Container[str], headings: Container[str]) -> Iterator[Sentence]:
    """Cuts text into sentences.

    A line runs on if it ends in one of the `linking` words, such as "of", or in a label that is none of the `headings`.
    """
    for start, end, gap in _unwrapped(text, linking, headings):
        for stop in [*_STOP.finditer(text, start, end), None]:
            piece = text[start : stop.start() if stop else end]
            if found := tokens(_spelt_out(piece)):
                span = Span(start + len(piece) - len(piece.lstrip()), stop.end() if stop else end)
                for first in range(0, len(found), MAX_SENTENCE_TOKENS):
                    yield Sentence(found[first : first + MAX_SENTENCE_TOKENS], gap, span)
                    gap = Gap.SENTENCE
            start = stop.end() if stop else end


def _spelt_out(piece: str) -> str:
    """Rewrites what layout and signs say as words and colons: "Effusion - none", "2:00", an unticked box."""
    if "\n" in piece:
        piece = _HYPHENATED.sub("", piece)
    piece = piece.replace("(-)", ": no")
    if "..." in piece:
        piece = _LEADER.sub(":", piece)
    if len(parts := _TICK_BOX.split(piece)) > 1:
        piece = _ticked(parts)
    if ":" in piece:
        piece = _CLOCK.sub(" oclock", piece)
    elif dashed := _DASH_AFTER_LABEL.match(piece):
        piece = f"{dashed[1]}:{piece[dashed.end() :]}"
    return _CONTRACTION.sub(" not", piece)


def _ticked(parts: list[str]) -> str:
    """Keeps a form's label and its ticked choices. `parts` alternates between words and boxes."""
    label, *choices = parts[::2]
    if not choices[-1].strip():  # Each box follows its choice.
        label, colon, first = label.rpartition(":")
        label, choices = label + colon, [first, *choices[:-1]]
    ticked = [choice for box, choice in zip(parts[1::2], choices, strict=True) if box.strip("[]() ☐□")]
    return f"{label.rstrip(': ')}: {', '.join(ticked)}" if label.strip() else ", ".join(ticked)


def _unwrapped(text: str, linking: Container[str], headings: Container[str]) -> Iterator[tuple[int, int, Gap]]:
    """Joins lines that were wrapped inside a sentence, where a break would part a negation from its finding."""
    lines = [(match.start(), match[0].rstrip()) for match in _LINE.finditer(text)]
    width, has_capitals, has_stops = max(len(line.lstrip()) for _, line in lines), not text.islower(), "." in text

    def runs_on(line: str, following: str) -> bool:
        if line[-1] in ".!?" or line.endswith(".-") or _NEW_ITEM.match(following) or _BLANK_FIELD.search(line[-9:]):
            return False
        last_word = "".join(tokens(line.rsplit(maxsplit=1)[-1]))
        if line[-1] == ":":
            return last_word[:-1] not in headings
        if following[0] in "-*•" or _TICK_BOX.match(following):
            return False
        if _ONE_WORD_FIELD.search(line[-12:]) and following[0].isupper() and not line.isupper():
            return False
        if line[-1] == "," or last_word in linking:
            return True
        if has_capitals and not following[:2].isupper():
            return not following[0].isupper()
        # Case tells nothing here, so ask whether the next word would have fitted.
        return has_stops and len(line) + 1 + len(following.split(maxsplit=1)[0]) > min(width, _FULL_LINE)

    start, end, last, gap = 0, 0, "", Gap.PARAGRAPH
    for place, indented in lines:
        line = indented.lstrip()
        if last and not (line and runs_on(last, line)):
            yield start, end, gap
            last, gap = "", Gap.LINE
        if line:
            start, end, last = start if last else place, place + len(indented), line
        else:
            gap = Gap.PARAGRAPH
