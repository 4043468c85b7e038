"""What a cell holds: a name, or a reading as people and spreadsheets spell it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from edge_ne.firmware_bridge.files.options import DecimalMark
from edge_ne.firmware_bridge.messages import label
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.events import MAX_TEXT_LENGTH

Value = str | float | None

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0")
_MISSING = frozenset(
    ("", "-", "--", "–", "—", "?", "na", "n/a", "nan", "null", "\\n", "unknown", "unavailable")
)
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
_UNIT = r"%|°[CF]?|[kmM]?(?:Wh?|VA?|A|Hz|Pa|bar|g|m|s|l)|hPa|rpm|lx|ppm|dBm?"
_QUANTITY = re.compile(rf"([-+]?[.,]?[0-9][0-9.,' ]{{0,30}}?(?:[eE][-+]?[0-9]{{1,3}})?) ?(?:{_UNIT})?")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+)(?:[{point}][0-9]*)?(?:[eE].+)?"
    )
    for mark, point, group in ((DecimalMark.POINT, ".", ","), (DecimalMark.COMMA, ",", "."))
}
_TO_PYTHON = {
    DecimalMark.POINT: str.maketrans("", "", ",' "),
    DecimalMark.COMMA: str.maketrans(",", ".", ".' "),
}
_PLAIN_SIGNS = str.maketrans("\N{MINUS SIGN}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}’", "-  '")


def text_of(value: object, what: str) -> str | None:
    """A name, key or id. Raises UnicodeError for bytes that did not decode."""
    if isinstance(value, str) and len(value) <= 2 * MAX_TEXT_LENGTH:
        return tidy_cell(value, what)
    return None if value is None else label(value, what)


@lru_cache(4096)
def tidy_cell(text: str, what: str) -> str | None:
    """A cell's text, without what copying and spreadsheets add to it."""
    text = tidy(text)
    whole_number = what != "name" and _WHOLE_NUMBER.fullmatch(text)
    return label(whole_number[1] if whole_number else text, what)


def tidy(text: str) -> str:
    text.encode()  # raises if it held bytes that did not decode
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()


def rough_value(cell: object) -> Value:
    """A cell's value under whichever decimal mark fits, which is enough to tell what a column holds."""
    if not isinstance(cell, str):
        return _typed(cell)
    return next(iter(_meanings(cell).values()), None) if _meanings(cell) else _word(cell)


class Values:
    """Reads one table's readings. Where 1,234 could mean two things, its other cells decide.

    >>> values = Values(None, ["0,5"])
    >>> [values.read(cell) for cell in ("1.234", "1,234", "40.3 °C", "TRUE", "n/a", "Idle")]
    [1234.0, 1.234, 40.3, 'true', None, 'Idle']
    """

    def __init__(self, mark: DecimalMark | None, sample: Iterable[object]) -> None:
        shown = {
            next(iter(meanings))
            for cell in sample
            if isinstance(cell, str) and len(meanings := _meanings(cell)) == 1
        }
        self._mark = mark or (shown.pop() if len(shown) == 1 else None)

    def read(self, cell: object) -> Value:
        if not isinstance(cell, str):
            return _typed(cell)
        if not (meanings := _meanings(cell)):
            return (word := _word(cell)) and tidy(word)
        if self._mark in meanings:
            return meanings[self._mark]
        if "," in cell and len(set(meanings.values())) > 1:
            raise EdgeNeError(
                f"the comma in {cell.strip()} could mark thousands or decimals: "
                "set --decimal point or --decimal comma"
            )
        return next(iter(meanings.values()))


def _typed(cell: object) -> Value:
    if isinstance(cell, bool):
        return str(cell).lower()
    return float(str(cell)) if isinstance(cell, int | float) else None


def _word(cell: str) -> str | None:
    text = cell.strip()
    if (lower := text.lower()) in _MISSING or _SPREADSHEET_ERROR.fullmatch(text):
        return None
    return lower if lower in ("true", "false") else text


def _meanings(cell: str) -> dict[DecimalMark, float]:
    return _short_meanings(cell) if len(cell) <= MAX_TEXT_LENGTH else {}


@lru_cache(4096)
def _short_meanings(cell: str) -> dict[DecimalMark, float]:
    if not (quantity := _QUANTITY.fullmatch(cell.translate(_PLAIN_SIGNS).strip())):
        return {}
    return {
        mark: float(quantity[1].translate(_TO_PYTHON[mark]))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(quantity[1])
    }
