"""Making a fit by gradient descent a state's model, so that it answers and exports like a pushed one."""

from pathlib import Path
from uuid import uuid4

from edge_ne.edge.engine.commands import SwitchModel
from edge_ne.edge.engine.engine import Engine
from edge_ne.edge.engine.state import Installed
from edge_ne.edge.storage.models import write_overlap
from edge_ne.export.agreement import RowReader
from edge_ne.export.model import load_model
from edge_ne.export.writer import write_model


def install_fit(models: Path, engine: Engine, rows: RowReader) -> None:
    knowledge, path = engine.state.knowledge, models / f"fit-{uuid4().hex[:16]}.onnx"
    models.mkdir(exist_ok=True)
    write_model(knowledge, engine.state.learned, path, precision="float32", rows=rows)
    model = load_model(path)
    overlap = knowledge.find_overlap(model)
    installed = Installed(path.name, overlap=write_overlap(models, overlap))
    engine.obey(SwitchModel(installed, model, overlap, engine.scorer))
