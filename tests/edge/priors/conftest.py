import pytest
import typer
from typer.testing import CliRunner

from edge_ne.commands import priors
from edge_ne.edge.priors import PriorModel


@pytest.fixture(scope="session")
def shipped():
    return PriorModel.load()


@pytest.fixture(scope="session")
def run():
    """Runs one of the priors' commands, and gives its standard output."""
    app = typer.Typer()
    app.add_typer(priors.app)
    app.add_typer(priors.benchmark, name="benchmark")

    def invoke(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke
