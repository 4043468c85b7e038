"""Events from files."""

import csv
import gzip
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from firmware_bridge.file_options import FileOptions
from firmware_bridge.instants import parse_instant
from firmware_bridge.messages import label
from trainer.events import Event

__all__ = ["FileOptions", "read_events"]


def read_events(
    path: Path,
    options: FileOptions,
    on_bad_row: Callable[[int, str], None],
    on_progress: Callable[[int], None] | None = None,
) -> Iterator[Event]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as text:
        rows = map(json.loads, text) if ".jsonl" in path.suffixes else csv.DictReader(text)
        for line, row in enumerate(rows, 1):
            try:
                time = parse_instant(row["time"], options.zone)
                yield Event(row["event"], time, label(row.get("key"), "key"), label(row.get("id"), "id"))
            except (KeyError, ValueError) as error:  # noqa: PERF203
                on_bad_row(line, str(error))
    if on_progress:
        on_progress(path.stat().st_size)
