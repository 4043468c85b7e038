"""A model file's metadata: JSON, which is compressed where it may be long."""

import bz2
import lzma
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from edge_ne.trainer.core.errors import EdgeNeError

_CLEARLY_SMALLER = 4096  # bytes. For less, an entry keeps the form that is the simplest to read.
_XZ_WINDOW = 1 << 20  # bytes

Content = TypeVar("Content")


class DamagedError(Exception):
    """A model file contradicts itself. `load_model` adds the file's name and what to do."""


def require(holds: bool | np.bool_, part: str) -> None:
    if not holds:
        raise DamagedError(f"there is an impossible value in its {part}")


def pack(value: object) -> str:
    """As JSON in base 64, compressed by zlib, or by bzip2 where that is clearly smaller."""
    plain = b64encode(zlib.compress(msgspec.json.encode(value), 6)).decode()
    if len(plain) > _CLEARLY_SMALLER and len(plain) - len(tight := pack_tightly(value)) > _CLEARLY_SMALLER:
        return tight
    return plain


def pack_tightly(value: object) -> str:
    return b64encode(bz2.compress(msgspec.json.encode(value))).decode()


def pack_numbers(numbers: ArrayLike) -> str:
    """As little-endian 32-bit integers in base 64, compressed by xz, which is told of their size."""
    options = {"id": lzma.FILTER_LZMA2, "dict_size": _XZ_WINDOW, "lc": 2, "lp": 2, "pb": 2}
    return b64encode(lzma.compress(np.asarray(numbers, "<u4").tobytes(), filters=[options])).decode()


def smaller(plain: dict[str, str], compact: dict[str, str]) -> dict[str, str]:
    """Of two sets of entries that say the same."""
    saved = sum(map(len, plain.values())) - sum(map(len, compact.values()))
    return compact if saved > _CLEARLY_SMALLER else plain


class Entries:
    """Reads them, until `unpackable` bytes have been unpacked in all."""

    def __init__(self, texts: Mapping[str, str], unpackable: int) -> None:
        self._texts, self._unpackable = texts, unpackable

    def only(self, *keys: str) -> "Entries":
        return Entries({key: self._texts[key] for key in keys if key in self}, self._unpackable)

    def __contains__(self, key: str) -> bool:
        return key in self._texts

    def read(self, key: str, kind: type[Content], *, packed: bool = False) -> Content:
        try:
            return msgspec.json.decode(self.unpacked(key) if packed else self._entry(key), type=kind)
        except (msgspec.DecodeError, ValueError, RecursionError, EdgeNeError) as error:
            raise DamagedError(f"its {key} entry is invalid ({error})") from None

    def unpacked(self, key: str) -> bytes:
        try:
            packed = b64decode(self._entry(key), validate=True)
            content = _decompressor(packed).decompress(packed, self._unpackable + 1)
        except (lzma.LZMAError, zlib.error, OSError, ValueError) as error:
            raise DamagedError(f"its {key} entry is invalid ({error})") from None
        self._unpackable -= len(content)
        if self._unpackable < 0:
            raise DamagedError(f"its {key} entry unpacks to far more than a file of this size needs")
        return content

    def _entry(self, key: str) -> str:
        if key not in self:
            raise DamagedError(f"its {key} entry is missing")
        return self._texts[key]


def _decompressor(packed: bytes) -> "bz2.BZ2Decompressor | lzma.LZMADecompressor | zlib._Decompress":
    if packed.startswith(b"\xfd7zXZ"):
        return lzma.LZMADecompressor(memlimit=4 * _XZ_WINDOW)
    return bz2.BZ2Decompressor() if packed.startswith(b"BZh") else zlib.decompressobj()
