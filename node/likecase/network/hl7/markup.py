"""A report's plain text, from the HTML, XML, RTF or Markdown that senders put into text fields."""

import html
import re
from html.parser import HTMLParser

from striprtf.striprtf import rtf_to_text

from likecase.errors import UnusableError

# HTML's elements, and those of a CDA narrative
_BLOCK = re.compile(
    "address|article|aside|blockquote|body|caption|center|component|d[dlt]|div|figcaption|figure|footer|form|h[1-6r]|"
    "header|html|item|li|line|list|main|nav|[ou]l|p|para|paragraph|pre|section|table|tbody|text|tfoot|thead|title|tr"
)
_INLINE = re.compile(
    "[abiqu]|abbr|big|bold|br|cite|code|col|colgroup|content|em|font|img|ins|italic|label|link|mark|meta|nobr|o:p|"
    "small|span|strong|su[bp]|t[dht]|underline|wbr"
)
_HIDDEN = frozenset(("del", "head", "s", "script", "strike", "style"))

_TAG = re.compile(r"</[A-Za-z][\w:.-]*\s*>|<(?:br|p|hr|li)\b[^<>]{0,200}>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,10}|#[0-9]{1,7}|#[Xx][0-9A-Fa-f]{1,6});")
_MARKDOWN = re.compile(r"^#{1,6} +|\*\*(?=\w)([^*\n]{1,200})\*\*", re.MULTILINE)
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{60,}+\s*+)++(?:[A-Za-z0-9+/]*+={1,2})?")


def plain_text(text: str) -> str:
    """The text without markup or encoded attachments, with a line for each heading and paragraph.

    Raises UnusableError for markup that cannot be read.
    """
    if (start := text.find("{\\rtf")) >= 0:
        text = text[:start] + _from_rtf(text[start:])
    elif text.lstrip().lower().startswith(("&lt;html", "&lt;p&gt;", "&lt;div")):  # Escaped once more on its way.
        text = _from_html(html.unescape(text))
    elif _TAG.search(text):
        text = _from_html(text)
    else:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = _MARKDOWN.sub(lambda found: found[1] or "", _BASE64.sub("\n", text))
    return re.sub(r"\r\n?", "\n", text).strip()


def _from_rtf(text: str) -> str:
    try:
        # Characters beyond U+FFFF come as two halves.
        return rtf_to_text(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    except (ValueError, TypeError, LookupError, OverflowError):
        raise UnusableError("the report's RTF cannot be read") from None


def _from_html(text: str) -> str:
    text = re.sub(r"<!\[CDATA\[|\]\]>", "", text)
    parser = _TextParser({name.lower() for name in re.findall(r"</([A-Za-z][\w:.-]*)", text)})
    try:
        parser.feed(text)
        parser.close()
    except (AssertionError, ValueError):  # The parser's errors for an unknown declaration and an endless number
        raise UnusableError("the report's HTML cannot be read") from None
    return "\n".join(" ".join(line.split()) for line in "".join(parser.parts).split("\n"))


class _TextParser(HTMLParser):
    """Collects the visible text. An XML element such as <History> becomes a heading, and a row "name: value"."""

    def __init__(self, closed: set[str]) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._closed = closed
        self._hidden_by = ""
        self._pending = ""
        """What is to come before the next text: a new line, a heading, or the mark between two cells."""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if self._hidden_by:
            return
        if tag in _HIDDEN and tag in self._closed:
            self._hidden_by = tag
        elif tag == "br":
            self._pending += "\n"
        elif tag in ("td", "th"):
            self._pending = self._pending or ": "
        elif _BLOCK.fullmatch(tag):
            self._pending = self._pending if "\n" in self._pending else "\n"
        elif tag in self._closed and not _INLINE.fullmatch(tag):
            self._pending = f"\n{tag.rpartition(':')[2].replace('_', ' ').capitalize()}:\n"
        elif not _INLINE.fullmatch(tag) and not (source := self.get_starttag_text() or "").endswith("/>"):
            self.handle_data(source)  # Words in angle brackets, such as <no change>

    def handle_endtag(self, tag: str) -> None:
        if self._hidden_by:
            self._hidden_by = "" if tag == self._hidden_by else self._hidden_by
        elif not _INLINE.fullmatch(tag):
            self._pending = self._pending if self._pending.isspace() else "\n"

    def handle_data(self, data: str) -> None:
        if self._hidden_by or (self._pending and data.isspace()):
            return
        if self._pending:
            before = self.parts.pop().rstrip() if self.parts else ""
            self.parts.append(before.removesuffix(":") if self._pending == ": " else before)
            data, self._pending = self._pending + data.lstrip(), ""
        self.parts.append(data)
