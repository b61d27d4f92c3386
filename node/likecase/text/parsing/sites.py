"""Joins a finding to its site, wherever in the clause each stands: "the heart ... is enlarged" is cardiomegaly."""

from collections.abc import Iterator, Mapping, Sequence

from likecase.text.lexicon import Term
from likecase.text.parsing.assertion import State
from likecase.text.terminology import Terminology

_REACH = 24
_COMMA_DISTANCE = 4
_LABEL_TERMS = 5


class Sites:
    """The sites that give a word such as "effusion" its meaning."""

    def __init__(self, terminology: Terminology) -> None:
        self._sited = terminology.sited
        self._main = terminology.lists["main_sites"]
        self._chest = terminology.lists["chest_signs"]
        self._needs_site = terminology.lists["needs_site"]
        self._elsewhere = terminology.lists["other_organs"]
        listed = {site for results in self._sited.values() for site in results}
        parts = {
            part: whole
            for part, implied in terminology.implies.items()
            for whole in implied
            if whole in listed and terminology.kinds[whole] == "anatomy"
        }
        self._site_of = parts | {site: site for site in listed}

    def main(self, counts: Mapping[str, int]) -> str:
        """Picks the organ that a report is about, to which a finding with no site of its own belongs."""
        totals = dict.fromkeys(sorted(self._main), 0)
        for name, count in counts.items():
            if (site := self._site_of.get(name)) in totals:
                totals[site] += count
        if any(totals.values()):
            return max(totals, key=totals.__getitem__)
        return "nowhere" if self._chest.isdisjoint(counts) else "lung"

    def of_label(self, terms: Sequence[Term], current: str) -> str:
        """Returns the organ outside chest and breast that a label such as "Liver:" names; with none, `current`."""
        for place, term in enumerate(terms[:_LABEL_TERMS]):
            if term.cue == ":":
                sites = [self._site_of[other.name] for other in terms[:place] if other.name in self._site_of]
                return sites[0] if sites and self._elsewhere.issuperset(sites) else ""
        return current

    def is_elsewhere(self, terms: Sequence[Term]) -> bool:
        """Tells whether a clause names organs, and only such as lie outside chest and breast."""
        sites = {self._site_of[term.name] for term in terms if term.name in self._site_of and term.kind == "anatomy"}
        return bool(sites) and sites <= self._elsewhere

    def resolve(self, terms: Sequence[Term], states: Sequence[State], head: int, main: str) -> list[str]:
        """Returns the concepts that the term at a place stands for."""
        name = terms[head].name
        results = self._sited[name]
        if (
            terms[head].kind == "diagnosis"
            and [t.kind for t in terms[max(head - 3, 0) : head + 2]].count("diagnosis") > 1
        ):
            return [name]  # "Infectious bronchiolitis" is no pneumonia.
        if (nearest := self._nearest(terms, head, results)) is None:
            # "Periportal oedema" is somewhere that no terminology knows, which is not the lung.
            neighbours = terms[max(head - 1, 0) : head + 2]
            is_elsewhere = name in self._needs_site and any(
                t.kind == "word" or t.name == "parenchyma" for t in neighbours
            )
            if is_elsewhere:
                return [name]
            by_default = results.get(main) if terms[head].clinical else None
            return [by_default or results.get("nowhere", name)]
        if not terms[head].clinical and any(term.cue == "verb" for term in terms[nearest:head]):
            nearest = self._subject(terms, nearest)
        if not terms[head].clinical and any(term.cue in ("denies_next", "normal") for term in terms[nearest:head]):
            return [name]  # "Heart size normal with increased fat"
        if terms[nearest].clinical and states[nearest] > states[head]:
            return []
        places = [nearest, *self._listed_with(terms, nearest, 1 if nearest > head else -1)]
        found = (results.get(self._site_of.get(terms[place].name, "")) for place in places)
        if any(term.name in ("lymph node", "lymphadenopathy") for term in terms):  # It is the nodes that are enlarged.
            found = (None if result == "hilar enlargement" else result for result in found)
        return list(dict.fromkeys(filter(None, found))) or [name]

    def _nearest(self, terms: Sequence[Term], head: int, results: Mapping[str, str]) -> int | None:
        # A word such as "enlarged" describes whatever is nearest; a finding looks past sites where it cannot be.
        describes = not terms[head].clinical
        best, least = None, _REACH
        for step, stop in ((-1, -1), (1, len(terms))):
            distance, accompanies = 0, False
            for place in range(head + step, stop, step):
                term = terms[place]
                distance += _COMMA_DISTANCE if term.cue in (",", "and") else term.kind != "irrelevant"
                if distance >= least:
                    break
                site = self._site_of.get(term.name)
                # The skin of "a mass with skin thickening" is the thickening's.
                accompanies = (accompanies and term.name != "preposition") or (step > 0 and term.cue == "with")
                if site and accompanies:
                    continue
                if site in results or (describes and (site or term.clinical)):
                    best, least = place, distance
                    break
        return best

    def _subject(self, terms: Sequence[Term], site: int) -> int:
        """Finds a phrase's subject: in "nodes in the hila are enlarged" it is the nodes."""
        in_phrase = False
        for place in range(site - 1, -1, -1)[:_REACH]:
            in_phrase |= terms[place].name == "preposition"
            if in_phrase and (terms[place].clinical or terms[place].name in self._site_of):
                site, in_phrase = place, False
        return site

    def _listed_with(self, terms: Sequence[Term], site: int, step: int) -> Iterator[int]:
        """Yields the further sites of a list, as in "calcification of the aorta and the coronary arteries"."""
        joined = False
        for place in range(site + step, len(terms) if step > 0 else -1, step)[:_REACH]:
            term = terms[place]
            if self._is_head(term) or term.cue in ("denies", "normal", "verb", "denied"):
                return
            if term.name == "probable":  # "The aorta appears tortuous, the heart enlarged."
                return
            joined |= term.cue in (",", "and", "or")
            has_own_head = step > 0 and any(map(self._is_head, terms[place + 1 : place + 2]))
            if joined and term.name in self._site_of and not has_own_head:
                yield place

    def _is_head(self, term: Term) -> bool:
        return term.clinical or term.name in self._sited
