import math

from hypothesis import given
from hypothesis import strategies as st

from edge_ne.edge.deadlines import Deadlines


@given(st.lists(st.tuples(st.sampled_from(["set", "cancel", "pop"]), st.integers(0, 4), st.integers(0, 4))))
def test_deadlines_agree_with_a_plain_dict(steps):
    deadlines, plain = Deadlines(), {}
    for action, id_, time in steps:
        if action == "set":
            plain[id_] = time or math.inf
            deadlines.set(id_, plain[id_])
        elif action == "cancel":
            plain.pop(id_, None)
            deadlines.cancel(id_)
        elif plain:
            first = min(plain, key=lambda each: (plain[each], each))
            assert deadlines.pop() == (first, plain.pop(first))
        assert deadlines.next == min(plain.values(), default=math.inf)
