"""Turns one language's tokens into stems, and runs of stems into concepts and cues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import Stemmer

from likecase.text.terminology import CLINICAL, Kind, Language

_CACHED_WORDS = 50_000
_MENDED_LENGTHS = range(8, 40)
"""Shorter words are too often one slip away from another real word."""
_VOWELS = str.maketrans("", "", "aeiouy")


class Term(NamedTuple):
    """A concept, or the stem of a word that no terminology has, or a number or punctuation mark."""

    name: str
    kind: str
    """One of the six classes, or "word", "number" or "mark"."""
    cue: str = ""
    """Its part in the sentence: a terminology's cue, or the mark itself."""
    clinical: bool = False
    """It is a finding or a diagnosis."""


@dataclass(slots=True)
class _Node:
    term: Term | None = None
    next: dict[str, "_Node"] = field(default_factory=dict)


class Lexicon:
    """One language's wordings, as a tree of stems."""

    def __init__(self, language: Language, kinds: Mapping[str, Kind]) -> None:
        self._language = language
        words = {word for wording, _ in language.concepts + language.cues for word in wording}
        words |= language.abbreviations.keys()
        stems = {word: self._plain_stem(word) for word in words}
        self._root = _Node()
        for wording, name in language.concepts:
            self._node([stems[word] for word in wording]).term = Term(
                name, kinds[name], clinical=kinds[name] in CLINICAL
            )
        for wording, cue in language.cues:
            if cue not in ("foreign", "plural"):  # which are words as written, not stems
                node = self._node([stems[word] for word in wording])
                node.term = (node.term or Term(" ".join(wording), "irrelevant"))._replace(cue=cue)
        self.foreign = {wording[0] for wording, cue in language.cues if cue == "foreign"}
        self._plurals = {wording[0] for wording, cue in language.cues if cue == "plural"}
        self.words = words - self.foreign
        self._known = {stems[word] for word in self.words}
        self._slips: dict[str, list[str]] = {}
        for word in sorted({word for wording, _ in language.concepts for word in wording}):
            if len(word) in _MENDED_LENGTHS:
                for key in _shortened(word):
                    self._slips.setdefault(key, []).append(word)
        self.stem = lru_cache(_CACHED_WORDS)(self._stem)
        self.knows = lru_cache(_CACHED_WORDS)(lambda token: self.stem(token) in self._known)

    def terms(self, tokens: Sequence[str], stems: Sequence[str]) -> list[Term]:
        """Matches a sentence's terms. The longest phrase wins, so that "no change in" is not read as "no"."""
        if not (spelt_out := self._language.abbreviations).keys().isdisjoint(tokens):
            tokens = [word for token in tokens for word in spelt_out.get(token, [token])]
            stems = list(map(self.stem, tokens))
        has_plural = not self._plurals.isdisjoint(tokens)
        terms, start, count, first = [], 0, len(stems), self._root.next
        while start < count:
            if not (node := first.get(stems[start])):
                terms.append(_unlisted(stems[start]))
                start += 1
                continue
            term, end, place = None, start + 1, start
            while node:
                place += 1
                if node.term:
                    term, end = node.term, place
                node = node.next.get(stems[place]) if place < count else None
            if term and has_plural and (tokens[start] in self._plurals or tokens[end - 1] in self._plurals):
                term = term._replace(cue="plural")
            terms.append(term or _unlisted(stems[start]))
            start = end
        return terms

    def _node(self, stems: Sequence[str]) -> _Node:
        node = self._root
        for stem in stems:
            node = node.next.get(stem) or node.next.setdefault(stem, _Node())
        return node

    def _plain_stem(self, word: str) -> str:
        if word in self._language.unstemmed:
            return f"{word}'"  # which is no other word's stem
        for ending, replacement in self._language.endings.items():
            if word.endswith(ending) and len(word) > len(ending) + 1:
                word = word.removesuffix(ending) + replacement
                break
        # A stemmer holds state, so threads cannot share one; making one is cheap.
        return Stemmer.Stemmer(self._language.stemmer, 0).stemWord(word) if self._language.stemmer else word

    def _stem(self, word: str) -> str:
        stem = self._plain_stem(word)
        if stem not in self._known and len(word) + 1 in _MENDED_LENGTHS:
            for key in _shortened(word):
                for meant in self._slips.get(key, ()):
                    if _is_slip(word, meant):
                        return self._plain_stem(meant)
        return stem


def _shortened(word: str) -> list[str]:
    """Lists the word, and the word less each letter but the first: "asymmetric" is no slip for "symmetric"."""
    return [word, *(word[:place] + word[place + 1 :] for place in range(1, len(word)))]


def _is_slip(word: str, meant: str) -> bool:
    """Accepts a letter added, lost or moved, or a wrong vowel. A wrong consonant turns injection into infection."""
    return (
        len(word) != len(meant) or sorted(word) == sorted(meant) or word.translate(_VOWELS) == meant.translate(_VOWELS)
    )


@lru_cache(_CACHED_WORDS)
def _unlisted(stem: str) -> Term:
    if stem[0].isdigit():
        return Term(stem, "number", "particular")
    if stem == "/":
        return Term(stem, "mark", "or")
    return Term(stem, "mark", stem) if stem in ",:;?()" else Term(stem, "word")
