"""Telling what a file is from its first bytes, never from its name."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from edge_ne.firmware_bridge.files.captures import is_capture, read_messages
from edge_ne.firmware_bridge.files.columns import Row
from edge_ne.firmware_bridge.files.lines import OnBadRow, OnProgress, lines_of, opened
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.firmware_bridge.files.parquet import parquet_rows
from edge_ne.firmware_bridge.files.tables import is_json_lines, json_rows, text_rows
from edge_ne.firmware_bridge.files.xes import xes_rows
from edge_ne.firmware_bridge.messages import Message

_HEAD_LINES = 50
_XML = (b"<?xml", b"<log", b"<!")


class Capture(NamedTuple):
    messages: Iterator[tuple[int, Message]]


class Table(NamedTuple):
    """In JSON, each row has a header of its own, so one that lacks a column is only a bad row."""

    rows: Iterator[Row]
    is_json: bool = False


@contextmanager
def open_file(
    path: Path, options: FileOptions, on_bad_row: OnBadRow, on_progress: OnProgress | None = None
) -> Iterator[Capture | Table]:
    with opened(path, on_progress) as stream:
        start = stream.data.peek(64)
        if start.startswith(b"PAR1\x15"):
            yield Table(parquet_rows(stream))
        elif start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(_XML):
            yield Table(xes_rows(stream, options))
        else:
            yield _of_text(lines_of(stream, options.encoding, on_bad_row), options, on_bad_row)


def _of_text(lines: Iterator[str], options: FileOptions, on_bad_row: OnBadRow) -> Capture | Table:
    head = list(islice(lines, 1))
    if not is_capture(head):  # One that is piped in as it is recorded must not wait for more lines.
        head += islice(lines, _HEAD_LINES - 1)
    if is_capture(head):
        return Capture(read_messages(chain(head, lines), options.zone, on_bad_row))
    if is_json_lines(head):
        return Table(json_rows(head, lines, options, on_bad_row), is_json=True)
    return Table(text_rows(head, lines, options, on_bad_row))
