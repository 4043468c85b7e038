"""Two events that come all but at once, as a drive's voltage and its power do."""

from tests.lines import machine, watched


def drive(flipped=(), dead=()):
    def steps(cycle):
        pair = ["volts", "watts"][:: -1 if cycle in flipped else 1]
        return [("go", 1), (pair[0], 3), (None if cycle in dead else pair[1], 0.01)]

    return machine(steps, 200, pause=(20, 21))


def test_either_order_is_normal_but_one_alone_is_not():
    alerts, _ = watched(drive(flipped=range(150, 180, 7), dead=[190]))
    assert [(alert.kind, alert.head) for alert in alerts] == [("overdue", "watts")]
