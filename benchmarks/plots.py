"""What the benchmarks draw with."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from edge_ne.trainer.core.errors import EdgeNeError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@contextmanager
def panels(path: Path, count: int = 1) -> Iterator[list["Axes"]]:
    """A row of panels that is saved to `path`, as its suffix says, when the block ends.

    Draw after printing the figures, so that they are not lost if matplotlib is missing.
    """
    if find_spec("matplotlib") is None:
        raise EdgeNeError("a plot needs matplotlib: run `pip install matplotlib`")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5 * count, 4), dpi=130, layout="constrained")
    if path.suffix[1:].lower() not in (kinds := figure.canvas.get_supported_filetypes()):
        raise EdgeNeError(f"cannot draw {path}: its name must end in one of {', '.join(kinds)}")
    row = [figure.add_subplot(1, count, place + 1) for place in range(count)]
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(alpha=0.25)
    yield row
    figure.savefig(path)
