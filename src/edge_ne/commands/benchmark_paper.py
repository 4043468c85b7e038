"""`benchmark paper`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from edge_ne.benchmarks.paper.setup import Ablation, Method, Setup, Spacing
from edge_ne.commands.options import GradientOptions, grouped
from edge_ne.commands.output import AsJson, Plot, console, errors, print_json

benchmark = typer.Typer()


@benchmark.command()
@grouped
def paper(
    data: Annotated[
        Path, typer.Option(help="A folder with train.txt, valid.txt or test.txt, as ICEWS14 has.")
    ],
    gradient: GradientOptions,
    method: Annotated[Method, typer.Option(help="How the paper's vectors are learned.")] = Method.SUMS,
    dim: Annotated[int, typer.Option(help="d, the complex numbers in a vector.")] = 400,
    omega_max: Annotated[float, typer.Option(help="The paper's ω_max.")] = 600,
    spacing: Annotated[Spacing, typer.Option(help="Of the paper's ω.")] = Spacing.EXPONENTIAL,
    theta: Annotated[float, typer.Option(help="θ, the general confidence that a valid pair exceeds.")] = 0.8,
    ablate: Annotated[
        Ablation | None, typer.Option(help="Run once for each of several values of this.")
    ] = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Reproduce the Noether Embedding paper on a knowledge graph, beside our own decoder."""
    from edge_ne.benchmarks.paper.experiment import plot_paper, run_paper

    recipe = gradient.recipe()
    setup = Setup(
        dim=dim,
        omega_max=omega_max,
        spacing=spacing,
        theta=theta,
        recipe=recipe if method is Method.GRADIENT else None,
    )
    with errors.status("Reading") as status:
        report = run_paper(data, setup, ablate, lambda doing: status.update(Text(doing)))
    if as_json:
        print_json(report)
    else:
        console.print(
            f"{report.data}: {report.events:,} events of {report.types:,} types over {report.ticks:,} ticks; "
            f"{report.valid:,} of {report.pairs:,} pairs are valid",
            soft_wrap=True,
        )
        table = Table("Decoder", "F1", "r", "Precision", "Recall", "Threshold", box=None)
        for each in report.results:
            figures = each.f1, each.r, each.precision, each.recall, each.threshold
            table.add_row(f"{each.decoder}  {each.setup}", *(f"{figure:.3f}" for figure in figures))
        console.print(table)
        console.print("The paper's decoders get their best threshold for this data. edge-ne's is fixed.")
    if plot:
        plot_paper(report, plot)
