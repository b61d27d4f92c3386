"""One library, opened for searching every kind of case."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from likecase.cases import Patient
from likecase.kinds.ahead import Workspace
from likecase.kinds.registry import all_kinds, index_config, open_library
from likecase.search.index import AnyIndex
from likecase.search.ranking import Found
from likecase.search.reports import search_reports
from likecase.settings import Settings
from likecase.text.reading import Reader


class Engine:
    """The library in `folder`, which is made if it is not there. Each kind's index is an attribute of its name."""

    def __init__(self, folder: Path, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self.store = open_library(folder)
        self.reader = Reader(settings.text.terminologies)
        self.workspace = Workspace()
        self.indexes: dict[str, AnyIndex] = {}
        for kind in all_kinds():
            config = index_config(kind, settings, self.reader.name)
            self.indexes[kind.name] = kind.index_type()(kind.name, self.store, settings, self.reader, config)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("indexes", ()):
            raise AttributeError(name)
        return self.indexes[name]

    def warm_up(self) -> None:
        """Load the models and compiled code now, so that the first request does not wait for them."""
        for index in self.indexes.values():
            index.warm_up()

    def search_reports(self, text: str, asker: Sequence[Patient] = (), *, k: int = 10) -> Found:
        """The k cases of any kind whose reports are most like `text`, without those of the patient `asker`."""
        return search_reports(self.indexes.values(), self.reader.read(text), asker, k)

    def serves(self, settings: Settings) -> bool:
        """Whether these settings call for the same index files as the engine's own."""
        return all(index_config(k, settings, self.reader.name) == self.indexes[k.name].config for k in all_kinds())

    @contextmanager
    def retrained(self, settings: Settings) -> Iterator[Self]:
        """A temporary copy of the library, trained with other settings."""
        with self.store.temporary_copy() as folder:
            copy = type(self)(folder, settings)
            for index in copy.indexes.values():
                if index.needs_training():
                    index.train()
            yield copy
