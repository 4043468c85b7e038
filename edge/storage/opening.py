"""An engine for a state, with the runtime and the priors that suit it."""

from pathlib import Path

from edge_ne.edge.config import Config
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.state import State
from edge_ne.edge.engine.study import load_priors
from edge_ne.trainer.embedding.scorer import Scorer


def start_engine(state: State, config: Config, models: Path | None = None, **runtime: int) -> Engine:
    """`models` is the folder that holds a pushed student, if the state names one."""
    student = models / state.site.student.file if models and state.site.student else None
    return Engine(state, config, scorer_for(state, config, **runtime), load_priors(student))


def scorer_for(state: State, config: Config, **runtime: int) -> Scorer:
    from edge_ne.export.runtime import open_scorer  # Importing `edge_ne` should not load ONNX.

    scorer = open_scorer(state.knowledge.settings, state.knowledge.omega, config.provider, **runtime)
    state.site.provider = scorer.provider
    return scorer
