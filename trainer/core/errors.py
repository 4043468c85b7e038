"""The one error that users are meant to see."""

import msgspec


class EdgeNeError(Exception):
    """A problem that the user can fix. The message names the cause and, where there is one, the fix."""


class Problem(msgspec.Struct, frozen=True):
    """Something wrong with edge-ne itself. While one is `grave`, it cannot do its job."""

    name: str
    cause: str
    fix: str
    grave: bool = True

    def __str__(self) -> str:
        return f"{self.cause}: {self.fix}"
