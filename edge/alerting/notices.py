"""Changes in what is watched, so that nothing becomes normal or falls silent unnoticed."""

from typing import Literal

import msgspec

NoticeKind = Literal["stopped", "widened", "new_normal", "frozen", "thawed", "mode", "failed"]


class Notice(msgspec.Struct, frozen=True):
    """`rule` is the watch's id, and `subjects` the types in it."""

    kind: NoticeKind
    time: str
    rule: str | None
    subjects: tuple[str, ...]
    message: str
