"""A prior as bars in a terminal."""

from rich.bar import Bar
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from edge_ne.edge.priors.prior import Prior

_BAR_WIDTH = 9


def draw(prior: Prior) -> RenderableType:
    if prior.flat:
        return Text("This name says nothing about time, so its prior is flat. Give it a --description.")
    hours = {f"{hour:02}:00": share for hour, share in enumerate(prior.hour_of_day)}
    columns = (
        {"Hour of day": hours, "Season": prior.season},
        {"Time of day": prior.time_of_day, "Lasts": prior.duration, "Comes again in": prior.frequency},
        {"Weekday": prior.weekday, "Month": prior.month},
    )
    page = Table.grid(padding=(0, 2))
    page.add_row(*(Group(*(_chart(*chart) for chart in column.items())) for column in columns))
    return Group(Text(f'Read as "{prior.understood_as}"'), page)


def _chart(title: str, shares: dict[str, float]) -> RenderableType:
    chart = Table.grid(padding=(0, 1))
    chart.add_column(width=9)
    for label, share in shares.items():
        chart.add_row(label, f"{share:4.0%}", Bar(max(shares.values()), 0, share, width=_BAR_WIDTH))
    return Group(Text(f"\n{title}", style="bold"), chart)
