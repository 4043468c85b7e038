from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from edge_ne.edge.config import Duration, HandRule
from edge_ne.edge.services.web.chains import chains


def rule(body, head, lag=1.0):
    return replace(HandRule(body, head, Duration(60)).as_rule(), lag=lag)


def test_a_cycle_starts_after_its_longest_wait_and_a_fork_is_indented():
    [steps] = chains([rule("c", "a", 90), rule("a", "b"), rule("b", "c"), rule("b", "d", 5)], {})
    assert [(each.event, each.depth, each.repeats) for each in steps] == [
        ("a", 0, False),
        ("b", 0, False),
        ("c", 1, False),
        ("a", 1, True),
        ("d", 1, False),
    ]


@given(
    st.sets(st.tuples(st.sampled_from("abcdefg"), st.sampled_from("abcdefg")).filter(lambda p: p[0] != p[1]))
)
def test_each_head_is_shown_once_after_one_of_its_bodies(pairs):
    found = chains([rule(*pair) for pair in sorted(pairs)], {})
    shown = [(step.body, step.event) for steps in found for step in steps[1:]]
    assert set(shown) <= pairs
    assert sorted(head for _, head in shown) == sorted({head for _, head in pairs})
