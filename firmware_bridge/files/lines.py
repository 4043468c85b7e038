"""A file, plain or gzipped, as lines of text."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from edge_ne.firmware_bridge.messages import MAX_PAYLOAD_BYTES
from edge_ne.trainer.core.errors import EdgeNeError

MAX_LINE_LENGTH = 8 * MAX_PAYLOAD_BYTES
"""Room for the largest payload in a capture, which may spell a byte with six characters."""

OnBadRow = Callable[[int, str], None]
OnProgress = Callable[[int], None]

_GZIP = b"\x1f\x8b"
_PROGRESS_EVERY = 4096


def read_lines(
    path: Path, encoding: str, on_bad_row: OnBadRow, on_progress: OnProgress | None = None
) -> Iterator[str]:
    """Each line, with bytes that do not decode kept as surrogates. One that is too long comes out empty."""
    number = 0
    try:
        with path.open("rb") as disk:
            data = gzip.GzipFile(fileobj=disk) if disk.peek(2).startswith(_GZIP) else disk
            text = io.TextIOWrapper(data, encoding, errors="surrogateescape")
            report = on_progress if disk.seekable() else None
            while line := text.readline(MAX_LINE_LENGTH):
                number += 1
                if len(line) == MAX_LINE_LENGTH and line[-1] != "\n":
                    on_bad_row(number, f"the line is longer than {MAX_LINE_LENGTH:,} characters")
                    while line and line[-1] != "\n":
                        line = text.readline(MAX_LINE_LENGTH)
                    line = "\n"
                if report and not number % _PROGRESS_EVERY:
                    report(disk.tell())
                yield line.lstrip("\ufeff")
            if report:
                report(disk.tell())
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise EdgeNeError(
            f"it is damaged or cut short after line {number:,} ({error}): copy it again"
        ) from None
    except (LookupError, UnicodeError) as error:
        raise EdgeNeError(f"it cannot be read as {encoding} ({error}): set --encoding") from None
    except OSError as error:
        raise EdgeNeError(f"it cannot be read: {error.strerror}") from None
