"""`likecase read`."""

import json
from typing import TYPE_CHECKING, Any

import typer

from likecase.cli.context import AsJson, TableFile, counting, home_path
from likecase.cli.output import console, say, warn
from likecase.errors import LikecaseError, UnusableError
from likecase.tables import rows as tables

if TYPE_CHECKING:
    from likecase.text.reading import Reader
    from likecase.text.records import Breast, Reason


def read(context: typer.Context, table: TableFile, as_json: AsJson = False) -> None:
    """Show what each report of a table would teach, and store nothing. Columns: id patient report."""
    from likecase.settings import read_settings
    from likecase.storage.layout import SETTINGS_FILE
    from likecase.text.reading import Reader

    if not (settings := home_path(context).absolute() / SETTINGS_FILE).exists():
        warn(f"{settings} does not exist, so only the shipped terminologies are used.")
    reader = Reader(read_settings(settings).text.terminologies if settings.exists() else ())
    rows, bad = tables.read_reports(table), 0
    with counting("Reading", len(rows), shown=not console.is_terminal) as advance:
        for row in rows:
            advance(1)
            try:
                if isinstance(row, tables.BadRow):
                    raise UnusableError(row.cause)
                facts = {"id": row.id, **_taught(reader, row.report)}
            except UnusableError as error:
                bad += 1
                warn(row if isinstance(row, tables.BadRow) else f"{row.id}: {error}")
                sides = {side: {"teaches": None, "pathology": None} for side in ("left", "right")}
                facts = {"id": row.id, "affirmed": [], "doubted": [], **sides, "error": str(error)}
            if as_json:
                print(json.dumps(facts))
            elif "error" not in facts:
                _say(facts)
    if bad:
        raise LikecaseError(f"{bad} of {len(rows)} rows could not be read")


def _taught(reader: "Reader", text: str) -> dict[str, Any]:
    from likecase.text.content import read_content

    reading, content = reader.read(text), read_content(reader, text)
    return {
        "affirmed": [*reading.findings, *reading.diagnoses],
        "doubted": list(reading.doubted),
        "left": _breast(content.breasts["L"], text),
        "right": _breast(content.breasts["R"], text),
        "organ": content.subject.organ or None,
        "procedure": content.subject.procedure,
    }


def _breast(breast: "Breast", text: str) -> dict[str, Any]:
    return {
        "teaches": breast.teaches,
        "pathology": breast.pathology or None,
        "reason": _key(breast.reason),
        "pathology_reason": _key(breast.pathology_reason),
        "sentence": " ".join(text[slice(*breast.sentence)].split()) if breast.sentence else None,
    }


def _key(reason: "Reason | None") -> str | None:
    return reason.name.lower() if reason else None


def _say(facts: dict[str, Any]) -> None:
    from likecase.text.records import Reason

    say(facts["id"], "bold")
    say(f"  Affirmed: {', '.join(facts['affirmed']) or 'nothing'}")
    if facts["doubted"]:
        say(f"  Doubted: {', '.join(facts['doubted'])}")
    for side in ("left", "right"):
        breast = facts[side]
        if breast["reason"] == _key(Reason.NOT_BREAST):
            continue
        line = breast["teaches"] or f"nothing, as {Reason[breast['reason'].upper()]}"
        if breast["pathology"]:
            line += f"; {breast['pathology']} at biopsy"
        elif breast["pathology_reason"]:
            line += f"; no pathology, as {Reason[breast['pathology_reason'].upper()]}"
        say(f"  {side.capitalize()} breast: {line}")
        if breast["sentence"]:
            say(f'    "{breast["sentence"]}"')
    say()
