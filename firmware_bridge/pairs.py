"""The CSV file of pairs that `query --pairs` reads."""

import csv
from itertools import islice
from pathlib import Path

from firmware_bridge.lines import read_lines
from trainer.errors import EdgeNeError

_LINES_BEFORE_HEADER = 20


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Every row's body and head. A bad row is an error, since answers are matched to rows by order."""
    try:
        return _read(list(read_lines(path, "utf-8", _refuse)))
    except (EdgeNeError, csv.Error) as error:
        raise EdgeNeError(f"{path}: {error}") from None


def _read(lines: list[str]) -> list[tuple[str, str]]:
    start, separator, header = _find_header(lines)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    body, head = header.index("body"), header.index("head")
    pairs = []
    for row in reader:
        cells = [cell.strip() for cell in row] + [""] * len(header)
        if not any(cells):
            continue
        if not cells[body] or not cells[head] or any(cells[len(header) :]):
            _refuse(
                start + reader.line_num, f"expected a body and a head; quote a name that holds {separator!r}"
            )
        if any(
            "\udc80" <= character <= "\udcff" for cell in cells if not cell.isascii() for character in cell
        ):
            _refuse(start + reader.line_num, "it is not UTF-8 text: save the file as CSV UTF-8")
        pairs.append((cells[body], cells[head]))
    return pairs


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, _LINES_BEFORE_HEADER), 1):
        for separator in ",;\t|":
            header = [cell.strip(' "\r\n').lower() for cell in line.split(separator)]
            if "body" in header and "head" in header:
                return number, separator, header
    raise EdgeNeError("it needs the header body,head, in UTF-8")


def _refuse(line: int, cause: str) -> None:
    raise EdgeNeError(f"line {line}: {cause}")
