"""Rows from XES, the XML format of process mining (IEEE 1849). A trace's name is its events' key."""

import zlib
from collections.abc import Iterator
from xml.parsers import expat

from edge_ne.firmware_bridge.files.columns import Header, Row
from edge_ne.firmware_bridge.files.lines import Stream
from edge_ne.firmware_bridge.files.options import FileOptions
from edge_ne.firmware_bridge.messages import MAX_NESTING, MAX_PAYLOAD_BYTES, quote
from edge_ne.trainer.core.errors import EdgeNeError

_CHUNK = 1 << 16  # bytes
_OTHERS = "other attributes"  # A hash of them, by which two events of one instant differ.
_STANDARD: Header = ("time:timestamp", "concept:name", "lifecycle:transition", "key", _OTHERS)


class _Log:
    """Keeps the standard attributes and those that an option names. A trace's begin with `case:`."""

    def __init__(self, options: FileOptions) -> None:
        self.parser = expat.ParserCreate(intern=None)
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.StartDoctypeDeclHandler = self._refuse_doctype
        self.rows: list[Row] = []
        self._named, self._header = options.named_columns(), _STANDARD
        self._path: list[str] = []
        self._trace: dict[str, str] = {}
        self._event: dict[str, str] = {}
        self._traces = self._line = 0

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, parent = tag.rpartition(":")[2], self._path[-1] if self._path else None
        if parent is None and tag != "log":
            raise EdgeNeError(
                f"it is XML that begins with {quote(tag)}, and only XES is read: save it as CSV"
            )
        if len(self._path) >= MAX_NESTING:
            raise EdgeNeError(f"the XML is nested more than {MAX_NESTING} deep")
        self._path.append(tag)
        if tag == "trace":
            self._traces += 1
            self._trace = {"key": f"trace {self._traces}"}
        elif tag == "event":
            self._event, self._line = {}, self.parser.CurrentLineNumber
        elif parent in ("event", "trace") and "value" in attributes:
            self._note(parent, attributes.get("key", ""), attributes["value"])

    def _note(self, owner: str, name: str, value: str) -> None:
        held, name = (self._event, name) if owner == "event" else (self._trace, f"case:{name}")
        if name == "case:concept:name":
            held["key"] = value
        if name in self._named and name not in self._header:
            self._header += (name,)
        if name in self._header and name != "key":
            held[name] = value
        elif owner == "event":
            held[_OTHERS] = str(zlib.crc32(f"{held.get(_OTHERS)} {name} {value}".encode()))

    def _end(self, _: str) -> None:
        if (tag := self._path.pop()) == "event":
            self.rows.append(
                (self._line, self._header, [*map((self._trace | self._event).get, self._header)])
            )
        elif tag == "trace":
            self._trace = {}

    def _refuse_doctype(self, *_: object) -> None:
        raise EdgeNeError(
            "it has a DOCTYPE, whose entities can grow without bound. XES needs none: remove it"
        )


def xes_rows(stream: Stream, options: FileOptions) -> Iterator[Row]:
    log, fed = _Log(options), 0
    try:
        while chunk := stream.data.read(_CHUNK):
            log.parser.Parse(chunk if fed else chunk.lstrip())
            if (fed := fed + len(chunk)) - log.parser.CurrentByteIndex > 2 * MAX_PAYLOAD_BYTES:
                raise EdgeNeError(f"an XML tag is longer than {MAX_PAYLOAD_BYTES:,} bytes")
            yield from log.rows
            log.rows.clear()
            stream.report()
        log.parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise EdgeNeError(f"it is not well-formed XES, or is cut short ({error}): export it again") from None
    yield from log.rows
