"""Reads and merges terminology files. A later file overrides an earlier one."""

import hashlib
import itertools
import math
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, get_args

import Stemmer
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from likecase.errors import SettingsError
from likecase.settings import Section, describe_invalid
from likecase.text.tokens import tokens

SHIPPED = Path(__file__).with_name("terminologies")
MAX_FILE_BYTES = 5_000_000
MAX_FORMS = 1000
"""How many wordings one phrase's choices may multiply to."""

Kind = Literal["diagnosis", "finding", "anatomy", "intensifier", "other", "irrelevant"]
CLINICAL = ("finding", "diagnosis")
Cue = Literal[
    "denies", "nor", "doubts", "versus", "supposes", "past", "removes", "denies_next",
    "earlier", "hedges", "prefers",
    "denied", "gone", "denies_around", "gone_around", "normal", "doubted", "supposed", "pseudo",
    "ends", "opens", "verb", "and", "or", "with", "particular", "plural", "foreign", "notice", "history",
    "aside_heading", "technique_heading", "advice_heading", "legend_heading",
    "findings_heading", "closing_heading", "addendum_heading", "original_heading",
]  # fmt: skip
ListName = Literal[
    "incidental", "details", "main_sites", "needs_site", "of_lung", "chest_signs", "other_organs",
    "shapes", "margins", "not_negative", "markable", "mass_like", "not_masses", "benign", "high_risk",
]  # fmt: skip
Wording = tuple[str, ...]


@lru_cache(maxsize=4096)
def _choices(word: str) -> tuple[Wording, ...]:
    if word.startswith("(") != word.endswith(")"):
        raise ValueError(f"{word!r}: brackets go around one word or choice, as in (very/quite)")
    choices = [tuple(tokens(choice)) for choice in word.strip("()").split("/")]
    if not all(choices):
        raise ValueError(f"{word!r} holds no word")
    return (*choices, ()) if word.startswith("(") else tuple(choices)


def _wordings(phrase: str) -> Iterator[Wording]:
    """Yields every wording of a phrase, in which a/b is a choice and (a) may be left out."""
    return filter(None, (sum(parts, ()) for parts in itertools.product(*map(_choices, phrase.split()))))


def _checked_phrase(phrase: str) -> str:
    if math.prod(len(_choices(word)) for word in phrase.split()) > MAX_FORMS:
        raise ValueError(f"a phrase has over {MAX_FORMS} wordings: split it")
    return phrase


def _one_word(text: str) -> str:
    if len(words := tokens(text)) != 1:
        raise ValueError("an abbreviation is one word")
    return words[0]


def _known_stemmer(name: str) -> str:
    if name not in Stemmer.algorithms():
        raise ValueError(f"{name!r} is not one of {', '.join(Stemmer.algorithms())}")
    return name


def _listed(value: object) -> object:
    return [" ".join(part.split()) for part in value.split(",") if part.strip()] if isinstance(value, str) else value


# A name is shown in answers as a DICOM code meaning, and in lists joined by commas.
Name = Annotated[str, Field(pattern=r"^[^\s,\\][^,\\\x00-\x1f]*$", max_length=64)]
Names = Annotated[list[Name], BeforeValidator(_listed)]
Phrases = Annotated[list[Annotated[str, AfterValidator(_checked_phrase)]], BeforeValidator(_listed)]


class _File(Section):
    language: Annotated[str, Field(pattern="^[a-z]{2,3}$")] | None = None
    stemmer: Annotated[str, AfterValidator(_known_stemmer)] | None = None
    endings: dict[str, str] = Field(default_factory=dict)
    unstemmed: Phrases = Field(default_factory=list)
    abbreviations: dict[Annotated[str, AfterValidator(_one_word)], str] = Field(default_factory=dict)
    cues: dict[Cue, Phrases] = Field(default_factory=dict)
    diagnosis: dict[Name, Phrases] = Field(default_factory=dict)
    finding: dict[Name, Phrases] = Field(default_factory=dict)
    anatomy: dict[Name, Phrases] = Field(default_factory=dict)
    intensifier: dict[Name, Phrases] = Field(default_factory=dict)
    other: dict[Name, Phrases] = Field(default_factory=dict)
    irrelevant: dict[Name, Phrases] = Field(default_factory=dict)
    sited: dict[Name, dict[Name, Names]] = Field(default_factory=dict)
    implies: dict[Name, Names] = Field(default_factory=dict)
    lists: dict[ListName, Names] = Field(default_factory=dict)


@dataclass
class Language:
    """One language's wordings. Where one wording is listed twice, the later entry wins."""

    stemmer: str | None = None
    endings: dict[str, str] = field(default_factory=dict)
    unstemmed: set[str] = field(default_factory=set)
    abbreviations: dict[str, list[str]] = field(default_factory=dict)
    concepts: list[tuple[Wording, str]] = field(default_factory=list)
    cues: list[tuple[Wording, Cue]] = field(default_factory=list)


class Terminology:
    """Concepts by their English names, how they relate, and their wordings in each language."""

    def __init__(self, extra: Sequence[Path] = ()) -> None:
        self.kinds: dict[str, Kind] = {}
        self.languages: dict[str, Language] = {}
        self.sited: dict[str, dict[str, str]] = {}
        """What a concept such as "effusion" becomes at each site. The site "nowhere" stands for none."""
        self.implies: dict[str, list[str]] = {}
        self.lists: dict[ListName, set[str]] = {name: set() for name in get_args(ListName)}
        files = [(path, _read(path)) for path in [*sorted(SHIPPED.glob("*.toml")), *extra]]
        self.digest = hashlib.sha256("".join(file.model_dump_json() for _, file in files).encode()).hexdigest()[:16]
        for _, file in files:
            self._add_relations(file)
        for path, file in files:
            self._add_wordings(path, file)
        self.clinical = frozenset(name for name, kind in self.kinds.items() if kind in CLINICAL)
        """The findings and diagnoses."""
        for path, file in files:
            for key, names in _references(file):
                if unknown := [name for name in names if name not in self.kinds]:
                    raise SettingsError(f"{path}: {key}: no terminology has the concept {unknown[0]!r}")

    def implied(self, names: Iterable[str]) -> dict[str, None]:
        """Returns the concepts in order, each followed by those that it implies."""
        found: dict[str, None] = {}
        waiting = list(names)[::-1]
        while waiting:
            if (name := waiting.pop()) not in found:
                found[name] = None
                waiting += self.implies.get(name, ())
        return found

    def implying(self, *names: str) -> set[str]:
        """Returns the concepts, and all that imply one of them."""
        return {name for name in self.kinds if not self.implied([name]).keys().isdisjoint(names)}

    def _add_relations(self, file: _File) -> None:
        for head, results in file.sited.items():
            self.sited.setdefault(head, {}).update({site: name for name, sites in results.items() for site in sites})
            self.kinds.update(dict.fromkeys(results, "finding"))
        self.implies.update(file.implies)
        for name, members in file.lists.items():
            self.lists[name].update(members)

    def _add_wordings(self, path: Path, file: _File) -> None:
        concepts = [(kind, *entry) for kind in get_args(Kind) for entry in getattr(file, kind).items()]
        if not file.language:
            if concepts or file.cues or file.stemmer or file.endings or file.unstemmed or file.abbreviations:
                raise SettingsError(f'{path}: language: name the language of these words, as in language = "en"')
            return
        language = self.languages.setdefault(file.language, Language())
        language.stemmer = file.stemmer or language.stemmer
        language.endings.update(file.endings)
        language.unstemmed.update(word for phrase in file.unstemmed for word in tokens(phrase))
        language.abbreviations.update({short: tokens(long) for short, long in file.abbreviations.items()})
        language.cues += [(words, cue) for cue, phrases in file.cues.items() for p in phrases for words in _wordings(p)]
        # Matched whole, "pleural effusion" would hide the other half of "pericardial and pleural effusion".
        built = {name for results in self.sited.values() for name in results.values() if " " in name}
        for kind, name, phrases in concepts:
            self.kinds[name] = kind
            if file.language == "en" and name not in built and (words := tuple(tokens(name))):
                language.concepts.append((words, name))
            language.concepts += [(words, name) for phrase in phrases for words in _wordings(phrase)]


def _references(file: _File) -> Iterator[tuple[str, Iterable[str]]]:
    for head, results in file.sited.items():
        yield f"sited.{head}", [head, *(site for sites in results.values() for site in sites if site != "nowhere")]
    for name, implied in file.implies.items():
        yield f"implies.{name}", [name, *implied]
    for name, members in file.lists.items():
        yield f"lists.{name}", members


def _read(path: Path) -> _File:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SettingsError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes: split it")
        if not (content := tomllib.loads(path.read_text("utf-8-sig"))):
            raise SettingsError(f"the terminology {path} is empty")
        return _File.model_validate(content)
    except OSError as error:
        raise SettingsError(f"the terminology {path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise SettingsError(f"{path}: {describe_invalid(error)}") from None
