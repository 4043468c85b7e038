"""How to read a file whose own content does not say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timezone, tzinfo
from enum import Enum

from edge_ne.firmware_bridge.translate.translator import SourceConfig, Translator


class DateOrder(str, Enum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class TimeUnit(str, Enum):
    """What a numeric time counts: from 1970, or for `spreadsheet` in days from 30 December 1899."""

    SECONDS = "s"
    MILLISECONDS = "ms"
    MICROSECONDS = "us"
    NANOSECONDS = "ns"
    SPREADSHEET = "spreadsheet"


@dataclass(frozen=True)
class FileOptions:
    """Each None is worked out from the file, or is an error if the file leaves it open.

    `zone` is that of times without an offset. `sources`, `topics` and `presets` are as for
    `Translator`, and apply to captures and to Home Assistant's history.
    """

    zone: tzinfo = timezone.utc
    time_column: str | None = None
    event_column: str | None = None
    key_column: str | None = None
    id_column: str | None = None
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None
    encoding: str = "utf-8"
    sources: Sequence[SourceConfig] = ()
    topics: Sequence[str] = ()
    presets: Sequence[str] = ()

    def translator(self) -> Translator:
        return Translator(self.sources, topics=self.topics, presets=self.presets, zone=self.zone)
