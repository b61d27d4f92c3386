"""Tells the language of a report and of each sentence, and turns its sentences into terms."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from likecase.text.lexicon import Lexicon, Term
from likecase.text.terminology import Language, Terminology
from likecase.text.tokens import Sentence, sentences, tokens

_KNOWN_SHARE = 0.2
_FOREIGN_SHARE = 0.04
_CLEARLY_ENGLISH = 0.5
"""No other language need be tried if this share of the words, and more than a few, are English as written."""
_LINKING = ("preposition", "article", "definite", "to", "denies", "nor", "and", "or", "with", "verb")
_ASIDE_HEADINGS = ("aside_heading", "technique_heading", "advice_heading", "legend_heading")


class TermSentence(NamedTuple):
    sentence: Sentence
    stems: list[str]
    terms: list[Term]
    known: bool
    """Its language has a terminology."""


class Languages:
    """The lexicons of all languages."""

    def __init__(self, terminology: Terminology) -> None:
        languages = terminology.languages
        self._lexicons = [Lexicon(language, terminology.kinds) for language in languages.values()]
        self._english = self._lexicons[list(languages).index("en")]
        self._unknown = Lexicon(Language(), {})
        wordings = [entry for language in languages.values() for entry in [*language.concepts, *language.cues]]
        self._linking = {words[0] for words, name in wordings if len(words) == 1 and name in _LINKING}
        self._headings = {words[-1] for words, name in wordings if name in _ASIDE_HEADINGS}

    def sentences(self, text: str) -> Iterator[TermSentence]:
        """Yields each sentence with its stems and terms."""
        found = list(sentences(text, self._linking, self._headings))
        usual = self._of_report(found)
        for sentence in found:
            lexicon = self._of_sentence(sentence.tokens, usual)
            stems = list(map(lexicon.stem, sentence.tokens))
            yield TermSentence(sentence, stems, lexicon.terms(sentence.tokens, stems), lexicon is not self._unknown)

    def terms_in_each(self, phrase: str) -> Iterator[list[Term]]:
        """Yields a phrase's terms in every language, for one that is too short to tell its own."""
        words = tokens(phrase)
        return (lexicon.terms(words, list(map(lexicon.stem, words))) for lexicon in self._lexicons)

    def _of_report(self, text: Sequence[Sentence]) -> Lexicon:
        """Picks the language that knows most of the words. A kindred one would know findings but miss negations."""
        words = {token for token in set().union(*(sentence.tokens for sentence in text)) if token[0].isalpha()}
        if len(self._english.words & words) > _CLEARLY_ENGLISH * len(words) > 5 and self._english.foreign.isdisjoint(
            words
        ):
            return self._english
        known = {lexicon: sum(map(lexicon.knows, words)) for lexicon in self._lexicons}
        # Of equals the first wins. So "no" is Spanish before it is Portuguese, where it denies nothing.
        best = max(known, key=lambda one: known[one] + len(one.words & words) - 3 * len(one.foreign & words))
        few_foreign = len(best.foreign & words) <= min(_FOREIGN_SHARE * len(words), 2)
        return best if few_foreign and known[best] >= _KNOWN_SHARE * len(words) else self._unknown

    def _of_sentence(self, words: Sequence[str], usual: Lexicon) -> Lexicon:
        """Picks a sentence's language: coded entries arrive in English, whatever the text around them is in."""
        known = sum(map(usual.knows, words))
        if known * 3 > len(words) * 2:
            return usual
        others = self._lexicons if usual is self._english else [self._english]
        best = max(others, key=lambda lexicon: sum(map(lexicon.knows, words)))
        needed = known + 2 if usual is not self._unknown else max(3, sum(word.isalpha() for word in words))
        return best if sum(map(best.knows, words)) >= needed else usual
