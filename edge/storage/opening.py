"""An engine for a state, with the runtime and the priors that suit it."""

from pathlib import Path

from edge_ne.edge.config import Config
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.state import State
from edge_ne.edge.learning.training import load_priors
from edge_ne.edge.priors import PriorModel
from edge_ne.trainer.core.errors import EdgeNeError, Problem
from edge_ne.trainer.embedding.scorer import Scorer


def start_engine(state: State, config: Config, models: Path | None = None, **runtime: int) -> Engine:
    """`models` is the folder that holds a pushed student, if the state names one."""
    from edge_ne.export.runtime import runtime_problem

    priors, problems = None, list(filter(None, [runtime_problem()]))
    if models and state.site.student and not problems:
        try:
            priors = PriorModel.load(models / state.site.student.file)
        except EdgeNeError as error:
            cause = f"the shipped student is in use, since {str(error).partition(': ')[0]}"
            problems.append(Problem("student", cause, "push yours again", grave=False))
            state.site.student, state.site.previous_student = None, None
    engine = Engine(state, config, scorer_for(state, config, **runtime), priors or load_priors())
    engine.start_problems = problems
    return engine


def scorer_for(state: State, config: Config, **runtime: int) -> Scorer:
    from edge_ne.export.runtime import open_scorer  # Importing `edge_ne` should not load ONNX.

    scorer = open_scorer(state.knowledge.settings, state.knowledge.omega, config.provider, **runtime)
    state.site.provider = scorer.provider
    return scorer
