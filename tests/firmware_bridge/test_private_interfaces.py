"""Faults of paho and amqtt force a few overrides of their private methods. These fail when those change."""

import inspect

import pytest

from edge_ne.firmware_bridge.mqtt.broker import _MendedBroker
from edge_ne.firmware_bridge.mqtt.packets import SturdyClient


@pytest.mark.parametrize("mended", [SturdyClient, _MendedBroker])
def test_each_override_still_overrides_something_of_its_shape(mended):
    overrides = {
        name: each
        for name, each in vars(mended).items()
        if inspect.isfunction(each) and name[0] == "_" != name[1]
    }
    assert overrides
    for name, ours in overrides.items():
        theirs = getattr(mended.__base__, name)
        assert inspect.iscoroutinefunction(theirs) == inspect.iscoroutinefunction(ours)
        inspect.signature(ours).bind(*inspect.signature(theirs).parameters)
