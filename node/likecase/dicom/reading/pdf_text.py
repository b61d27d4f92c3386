"""The text of an encapsulated PDF."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pypdf
from pypdf.generic import DictionaryObject, StreamObject

from likecase.dicom.damage import refusing_damage
from likecase.dicom.reading import limits
from likecase.errors import UnusableError


def pdf_text(document: bytes) -> str:
    """Extracts the text of every page. Raises UnusableError for a PDF that is damaged, locked or past a limit."""
    with refusing_damage("the PDF"), _without_warnings():
        reader = pypdf.PdfReader(io.BytesIO(document))
        if reader.is_encrypted and not reader.decrypt(""):
            raise UnusableError("the PDF is locked by a password")
        limits.PDF_PAGES.check(len(reader.pages))
        size = 0
        for page in reader.pages:
            contents = page.get_contents()
            size = _add_forms(page, size + (len(contents.get_data()) if contents is not None else 0), 0)
        return "\n".join(page.extract_text() for page in reader.pages).strip()


def _add_forms(holder: Any, size: int, depth: int) -> int:
    """Adds the size of the forms that a page draws, which are parsed for text as the page is."""
    limits.PDF_CONTENT_BYTES.check(size)
    resources = holder.get("/Resources", DictionaryObject()).get_object()
    for reference in resources.get("/XObject", DictionaryObject()).get_object().values():
        form = reference.get_object()
        # Forms often share the page's resources, and so list themselves.
        if isinstance(form, StreamObject) and form.get("/Subtype") == "/Form" and depth < 2:
            size = _add_forms(form, size + len(form.get_data()) + 1, depth + 1)
    return size


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Suspends pypdf's log, which quotes the document."""
    log = logging.getLogger("pypdf")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        log.setLevel(level)
