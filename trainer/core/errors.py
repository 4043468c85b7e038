"""The one error that users are meant to see."""


class EdgeNeError(Exception):
    """A problem that the user can fix. The message names the cause and, where there is one, the fix."""
