"""Keeping a long-lived process small.

glibc keeps freed memory for later, and keeps each thread's apart. A job's would then add to the stream's
for good. With another C library these do nothing.
"""

import ctypes

_LIBC = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE = 1 << 20  # bytes. Such a block is mapped by itself, so that it leaves no hole.


def share_one_heap() -> None:
    """Call it before any thread is started."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.mallopt(_M_ARENA_MAX, 1)
        _LIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE)


def give_back() -> None:
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
