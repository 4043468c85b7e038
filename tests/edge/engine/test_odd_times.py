"""The engine on streams whose times are equal, go backward, lie far apart or are missing."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from edge_ne.edge.config import Config, Learning
from edge_ne.edge.engine.commands import Correction
from edge_ne.edge.engine.player import Player
from edge_ne.trainer.core.events import Event
from tests.streams import DAY, START, engine_for

CONFIG = Config(provider="numpy", learning=Learning(dim=16))
NAMES = ["door/open", "door/closed", "pump", "full"]
STEPS = [0, 0.001, 1, 45, 600, DAY, 400 * DAY, -0.001, -45, -DAY, -400 * DAY]

runs = st.lists(
    st.tuples(
        st.lists(st.sampled_from(NAMES), min_size=1, max_size=3),
        st.lists(st.sampled_from(STEPS), min_size=1, max_size=3),
        st.sampled_from([1, 8, 35]),
        st.sampled_from(["own time", "arrival", "backlog", "keyed"]),
    ),
    min_size=1,
    max_size=4,
)


@settings(max_examples=25)
@given(runs, st.booleans())
@example([(["pump"], [0], 35, "backlog")], False)
def test_no_part_fails_and_every_new_event_is_counted(runs, freezes):
    engine, time, now, heard = engine_for(CONFIG), START, START, 0
    player = Player(engine)
    for names, steps, repeats, timing in runs:
        for number, (name, step) in enumerate(zip(names * repeats, steps * 3 * repeats, strict=False)):
            time = float(np.clip(time + step, 0, 4e9))
            now = max(now, time)
            player.feed(None, now)
            own_time = time if timing in ("own time", "keyed") else None
            event = Event(name, own_time, str(number // 2) if timing == "keyed" else None)
            heard += engine.hear(event, now, timed=timing != "backlog")
    if freezes:
        engine.obey(Correction("freeze"))
    engine.adopt(engine.training_job(thorough=True).run())
    player.feed(None, now + 30 * DAY)
    assert list(engine.failures.current()) == []
    assert engine.state.knowledge.events == heard
