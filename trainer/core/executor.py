"""Work that may be shared among processes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

_Context = TypeVar("_Context")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Executor(Protocol):
    def __call__(
        self,
        work: Callable[[_Context, Sequence[_Item]], Iterable[_Result]],
        context: _Context,
        items: Sequence[_Item],
    ) -> Iterator[_Result]:
        """All that `work` gives for the items, in order.

        It may be given any run of them, with a copy of the context, so what counts must be in what it gives.
        """


def serial(
    work: Callable[[_Context, Sequence[_Item]], Iterable[_Result]], context: _Context, items: Sequence[_Item]
) -> Iterator[_Result]:
    return iter(work(context, items))
