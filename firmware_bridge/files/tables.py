"""Rows from text: CSV, aligned columns and JSON Lines."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from edge_ne.firmware_bridge.files.columns import Row
from edge_ne.firmware_bridge.files.headers import DECORATION, SEPARATORS, Shape, find_shape
from edge_ne.firmware_bridge.files.lines import OnBadRow
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.firmware_bridge.messages import BadInputError, decode_any, quote
from edge_ne.firmware_bridge.translate.presets.payloads import leaves
from edge_ne.trainer.core.errors import EdgeNeError


def is_json_lines(head: Sequence[str]) -> bool:
    """Whether a file that begins so holds JSON. A log that was cut may begin in mid-line."""
    starts = [line.lstrip() for line in head if line.strip()][:5]
    if starts and starts[0].rstrip() in ("[", "{"):
        raise EdgeNeError("the JSON is spread over several lines: put one event on each, as jq -c '.[]' does")
    return any(re.match(r'\[?\s*\{\s*["}]', start) for start in starts)


def text_rows(
    head: Sequence[str], rest: Iterable[str], options: FileOptions, on_bad_row: OnBadRow
) -> Iterator[Row]:
    """The rows of a file, whose header must lie among the first lines, `head`."""
    shape = find_shape(head, options)
    lines = islice(chain(head, rest), shape.first, None)
    split = _separated if shape.separator in SEPARATORS else _aligned
    header, titles = shape.header, list(shape.header)
    for line, cells in split(lines, shape, on_bad_row):
        if not cells or (not cells[0][:1].isalnum() and DECORATION.match(" ".join(cells))) or cells == titles:
            continue
        if "_time" in cells and "_time" in header:  # InfluxDB begins another table.
            header, titles = tuple(cells), cells
        elif len(cells) == len(header):
            yield line, header, cells
        elif any(cell.strip() for cell in cells[len(header) :]):
            advice = f": quote text that holds {shape.separator!r}" * (split is _separated)
            on_bad_row(line, f"{len(cells)} cells under {len(header)} columns{advice}")
        else:
            yield line, header, (cells + [""] * len(header))[: len(header)]


def _aligned(lines: Iterable[str], shape: Shape, _: OnBadRow) -> Iterator[tuple[int, list[str]]]:
    return enumerate(map(shape.split, lines), shape.first + 1)


def _separated(lines: Iterable[str], shape: Shape, on_bad_row: OnBadRow) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=shape.separator, skipinitialspace=True, strict=True)
    last = shape.first
    while True:
        try:
            for cells in reader:
                line, last = last + 1, shape.first + reader.line_num
                yield line, cells
            return
        except csv.Error as error:
            line, last = last + 1, shape.first + reader.line_num
            joined = (
                f"; a quotation mark joins lines {line} to {last}, which are skipped" if last > line else ""
            )
            on_bad_row(line, f"the row is not CSV ({error}){joined}")


def json_rows(
    head: Sequence[str], rest: Iterable[str], options: FileOptions, on_bad_row: OnBadRow
) -> Iterator[Row]:
    """A nested object's fields are columns too, by their dotted paths."""
    # Some lines may lack the key or id that an option names. If the first lines all do, it is misspelt.
    named = [name for name in (options.key_column, options.id_column, options.end_column) if name]
    blanks = {name: None for name in named if any(f'"{name}"' in text for text in head)}
    for line, text in enumerate(chain(head, rest), 1):
        try:
            content = [] if text.isspace() or not text else decode_any(text.encode())
        except UnicodeError:
            on_bad_row(line, f"the line is not {options.encoding} text: set --encoding")
            continue
        except BadInputError as error:
            on_bad_row(line, str(error).replace("payload", "line"))
            continue
        for record in content if isinstance(content, list) else [content]:
            if not isinstance(record, dict):
                on_bad_row(line, f"{quote(record)} is not a JSON object")
                continue
            record = blanks | record if blanks else record
            if dict in map(type, record.values()):
                with suppress(BadInputError):  # Too many fields to be readings. The outer ones still count.
                    record = record | leaves(record)
            yield line, tuple(record), list(record.values())
