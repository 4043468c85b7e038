"""A state holds a household's movements, so its folder and its files are the owner's alone."""

import os
import stat
from contextlib import suppress
from pathlib import Path

TOKEN_FILE, KEY_FILE = "token", "device.key"
SECRETS = (TOKEN_FILE, KEY_FILE)

_OWN_FILES = ("state.*", "lock", "committed", *SECRETS, "models", "models/*", "pulled", "pulled/*")
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(folder: Path) -> None:
    """The user's own files in it stay as they are, and so does a shared folder such as /tmp."""
    for path in (folder, *(path for pattern in _OWN_FILES for path in folder.glob(pattern))):
        # Only its owner can change a file's mode, and a memory card's file system has none.
        with suppress(OSError):
            mode = path.stat().st_mode
            if mode & _OTHERS and not mode & stat.S_ISVTX:
                path.chmod(stat.S_IMODE(mode) & ~_OTHERS)


def keep_secret(path: Path, new: bytes) -> bytes:
    """What the file holds. If there is no such file, it is made with the `new` secret."""
    if not path.exists():
        partial = path.with_name(f"{path.name}.new")
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(new)
            file.flush()
            os.fsync(file.fileno())
        partial.rename(path)
    return path.read_bytes()
