"""Cuts text into sentences of tokens, in any script."""

import re
import unicodedata
from collections.abc import Container, Iterator
from enum import IntEnum
from typing import NamedTuple

MAX_SENTENCE_TOKENS = 200
"""A longer run is cut, which keeps the rules that look along a sentence linear in the text."""

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
# Unspaced scripts give overlapping pairs of characters, and a character that stands alone.
_PAIRS = re.compile(f"(?=([{_UNSPACED}]{{2}}|(?<![{_UNSPACED}])[{_UNSPACED}]))")
_RUN = re.compile(f"[{_UNSPACED}]+")
_TOKEN = re.compile(r"[^\W\d_]+|[,:;?()]|\d+(?:[.,]\d+)*")
_INVISIBLE = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\ufeff]")
_HYPHENATED = re.compile(r"-\n(?<=[a-z]-\n)(?=[a-z])")
_CONTRACTION = re.compile("n['’]t\\b")
_NEW_ITEM = re.compile(r"\d+[.)] |[^:,.]{1,30}:")
_FULL_LINE = 60
"""Past this many characters a line counts as full, since proportional type has no fixed width."""
_STOP = re.compile(
    r"\.(?!(?<=\d\.)\d)(?<!\b[eip]\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b[Cc]at\.)(?<!prox\.)"
    r"|[!。•·]|\"(?<= \") | (?<=\? )(?=[A-Z])"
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


def tokens(text: str) -> list[str]:
    """Words without case or accents, numbers, and the punctuation that bounds a statement."""
    return _tokens(_plain(text))


def sentences(text: str, linking: Container[str], headings: Container[str]) -> Iterator[Sentence]:
    """A line that ends in one of the linking words, such as "of", runs on, and so does a label that is no heading."""
    for line, gap in _unwrapped(_plain(text), linking, headings):
        for piece in _STOP.split(line):
            found = _tokens(piece)
            for start in range(0, len(found), MAX_SENTENCE_TOKENS):
                yield Sentence(found[start : start + MAX_SENTENCE_TOKENS], gap)
                gap = Gap.SENTENCE


def _plain(text: str) -> str:
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKD", text))
    return _CONTRACTION.sub(" not", _HYPHENATED.sub("", "\n".join(text.splitlines())))


def _tokens(text: str) -> list[str]:
    if not text.isascii():
        text = _RUN.sub(lambda run: f" {' '.join(_PAIRS.findall(run[0]))} ", text)
    return _TOKEN.findall(text.casefold())


def _unwrapped(text: str, linking: Container[str], headings: Container[str]) -> Iterator[tuple[str, Gap]]:
    """PDFs and HL7 messages wrap lines inside a sentence, where a break would part a negation from its finding."""
    lines = [line.strip() for line in text.split("\n")]
    width, has_capitals, has_stops = max(map(len, lines)), not text.islower(), "." in text

    def runs_on(line: str, following: str) -> bool:
        if line[-1] in ".!?" or _NEW_ITEM.match(following):
            return False
        last_word = line.rsplit(maxsplit=1)[-1].casefold()
        if line[-1] == ":":
            return last_word[:-1] not in headings
        if following[0] in "-*•":
            return False
        if line[-1] == "," or last_word in linking:
            return True
        if has_capitals and not following[:2].isupper():
            return not following[0].isupper()
        # Case tells nothing here, so ask whether the next word would have fitted.
        return has_stops and len(line) + 1 + len(following.split(maxsplit=1)[0]) > min(width, _FULL_LINE)

    held: list[str] = []
    gap = Gap.PARAGRAPH
    for line in [*lines, ""]:
        if held and not (line and runs_on(held[-1], line)):
            yield " ".join(held), gap
            held, gap = [], Gap.LINE
        if line:
            held.append(line)
        else:
            gap = Gap.PARAGRAPH
