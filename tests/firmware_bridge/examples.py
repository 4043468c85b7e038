"""What each publisher sends, and what must come of it: event names, and `+source` or `-source`.

A state needs a baseline before it can change, so each list sets one first.
"""

import json
from typing import NamedTuple

from tests.firmware_bridge.sparkplug_wire import payload as sparkplug

T = 1933477964.31  # 2031-04-09T05:12:44.310Z
STAMP = "2031-04-09T05:12:44.310218+00:00"


class Example(NamedTuple):
    topic: str
    content: object
    expected: str = ""
    retained: bool = False
    properties: dict | None = None

    @property
    def payload(self):
        if isinstance(self.content, bytes):
            return self.content
        return (self.content if isinstance(self.content, str) else json.dumps(self.content)).encode()


def changed(entity, old, new):
    states = {"old_state": old and {"state": old}, "new_state": new and {"state": new, "last_changed": STAMP}}
    return {"event_type": "state_changed", "event_data": {"entity_id": entity, **states}}


def fired(kind, stamp):
    state = {"state": stamp, "attributes": {"event_type": kind, "event_types": ["press", "hold"]}}
    return {"event_type": "state_changed", "event_data": {"entity_id": "event.dial", "new_state": state}}


def tags(**values):
    listed = [
        {"id": f"Line.Saw.{tag}", "v": value, "q": value is not None, "t": 1000 * T}
        for tag, value in values.items()
    ]
    return {"timestamp": 1000 * T, "values": listed}


def data_set(**fields):
    message = {"DataSetWriterId": 3, "Timestamp": STAMP, "Payload": fields}
    return {"MessageId": "a", "MessageType": "ua-data", "PublisherId": "kiln", "Messages": [message]}


def rpc(method, **params):
    return {"src": "sauna", "method": method, "params": {"ts": T, **params}}


def dog(kind, zones=(), **more):
    after = {
        "id": "1933477964.3-qq7zt1",
        "camera": "orchard",
        "label": "dog",
        "start_time": T,
        "end_time": None,
    }
    return {"type": kind, "before": {}, "after": after | {"entered_zones": zones} | more}


def frame(second, *objects):
    time = f"2031-04-09T05:13:{second:02}.310Z"
    return {"version": "4.0", "id": "930", "@timestamp": time, "sensorId": "bay-3", "objects": objects}


ENTRY = {
    "messageid": "m-1",
    "@timestamp": "2031-04-09T05:13:30.000Z",
    "sensor": {"id": "bay-3"},
    "object": {"id": "18446744073709551615", "bbox": {"topleftx": 1}, "person": {"age": 0}},
    "event": {"id": "e-1", "type": "entry"},
}
TRAY = {"specversion": "1.0", "id": "k-4410", "source": "/oven/2", "type": "bakery.tray.loaded"}
TRAY |= {"subject": "tray-88", "time": "2031-04-09T05:12:44Z"}
VALVE = {"alias": 7, "timestamp": 1933477964310}
WOKEN = {"wakeup_reason": {"boot": "deepsleep_wake", "cause": "status_update"}}
E = Example

EXAMPLES = {
    "zigbee2mqtt": [
        E("zigbee2mqtt/shed/hatch", {"contact": True, "battery": 88, "linkquality": 91}),
        E(
            "zigbee2mqtt/shed/hatch",
            {"contact": False, "battery": 88, "linkquality": 87},
            "shed/hatch.contact=false",
        ),
        E("zigbee2mqtt/shed/hatch", {"contact": False, "battery": 87, "linkquality": 90}),
        E("zigbee2mqtt/shed/hatch", {"contact": False, "last_seen": STAMP, "update": {"state": "idle"}}),
        E("zigbee2mqtt/shed/hatch", {"contact": False, "last_seen": 1, "update": {"state": "available"}}),
        E("zigbee2mqtt/loft_knob", {"action": "double", "battery": 61}, "loft_knob.action=double"),
        E("zigbee2mqtt/loft_knob/action", "double"),
        E("zigbee2mqtt/loft_knob", {"action": "", "battery": 61}),
        E("zigbee2mqtt/loft_knob", {"action": "double", "action_side": "left"}, "loft_knob.action=double"),
        E("zigbee2mqtt/loft_knob", {"action": "double"}, retained=True),
        E(
            "zigbee2mqtt/shed/hatch/availability",
            {"state": "offline"},
            "-zigbee2mqtt/shed/hatch",
            retained=True,
        ),
        E("zigbee2mqtt/shed/hatch/availability", "online", "+zigbee2mqtt/shed/hatch"),
        E("zigbee2mqtt/bridge/state", {"state": "online"}, "+zigbee2mqtt", retained=True),
        E("zigbee2mqtt/bridge/devices", [{"friendly_name": "x" * 2_000_000}]),
        E("zigbee2mqtt/bridge/event", {"type": "device_joined"}),
        E("zigbee2mqtt/bridge/event", {"type": "device_leave"}),
        E("zigbee2mqtt/shed/hatch/set", {"action": "open"}),
        E("zigbee2mqtt/shed/hatch/get", {"contact": ""}),
        E("zigbee2mqtt/shed/hatch", ""),
    ],
    "homeassistant": [
        E("house/binary_sensor/pantry_pir/state", "off", retained=True),
        E("house/binary_sensor/pantry_pir/state", "on", "binary_sensor.pantry_pir=on"),
        E("house/binary_sensor/pantry_pir/state", "on"),
        E("house/binary_sensor/pantry_pir/last_changed", STAMP),
        E("house/binary_sensor/pantry_pir/friendly_name", '"Pantry PIR"'),
        E("house/sensor/kiln_watts/state", "1840.5"),
        E("house/sensor/kiln_watts/state", "12"),
        E("house/sensor/next_dawn/state", STAMP),
        E("house/sensor/next_dawn/state", "2031-04-10T05:10:00+00:00"),
        E("house/light/stair/state", "on"),
        E("house/light/stair/state", "unavailable", "-homeassistant/light.stair"),
        E("house/light/stair/state", "on", "+homeassistant/light.stair"),
        E("house/event/gate_bell/state", "2031-04-09T05:13:02.114+00:00", "event.gate_bell"),
        E("house/event/gate_bell/state", "2031-04-09T05:13:02.114+00:00"),
        E("house/event/gate_bell/state", "2031-04-09T05:13:09.000+00:00", "event.gate_bell"),
        E("house/bus", changed("lock.cellar", "locked", "unlocked"), "lock.cellar=unlocked"),
        E("house/lock/cellar/state", "unlocked"),
        E("house/bus", fired("hold", "2031-04-09T05:14:00+00:00"), "event.dial=hold"),
        E("house/bus", fired("press", "2031-04-09T05:15:00+00:00"), "event.dial=press"),
        E("house/bus", changed("lock.attic", None, "locked")),
        E("house/bus", changed("lock.attic", "locked", None)),
        E(
            "house/bus",
            {"event_type": "call_service", "event_data": {"domain": "light", "service": "turn_on"}},
        ),
        E("house/bus", changed("binary_sensor.edge_ne_pi_overdue", "off", "on")),
        E("house/binary_sensor/edge_ne_pi_overdue/state", "off"),
        E("house/binary_sensor/edge_ne_pi_overdue/state", "on"),
        E("edge-ne/pi/alerts", changed("lock.shed", "locked", "unlocked")),
        E("homeassistant/device/x/config", changed("lock.shed", "locked", "unlocked")),
    ],
    "tasmota": [
        E("tele/pond_pump/STATE", {"Time": "2031-04-09T07:10:00", "POWER": "OFF", "Wifi": {"SSId": "a"}}),
        E("stat/pond_pump/RESULT", {"POWER": "ON"}, "pond_pump.POWER=ON"),
        E("stat/pond_pump/POWER", "ON"),
        E("tele/pond_pump/STATE", {"Time": "2031-04-09T07:15:00", "POWER": "ON", "Wifi": {"SSId": "b"}}),
        E(
            "tele/pond_pump/SENSOR",
            {"Time": "1970-01-01T00:04:11", "ENERGY": {"Power": 43}, "Switch1": "OFF"},
        ),
        E("stat/pond_pump/RESULT", {"Button1": {"Action": "DOUBLE"}}, "pond_pump.Button1=DOUBLE"),
        E("stat/pond_pump/RESULT", {"Button1": {"Action": "DOUBLE"}}, "pond_pump.Button1=DOUBLE"),
        E("stat/pond_pump/RESULT", {"Switch1": {"Action": "ON"}}, "pond_pump.Switch1=ON"),
        E("tele/pond_pump/SENSOR", {"Switch1": "ON"}),
        E("tele/pond_pump/LWT", "Offline", "-tasmota/pond_pump", retained=True),
        E("cmnd/pond_pump/POWER", "OFF"),
        E("pond_pump/stat/POWER", "OFF", "pond_pump.POWER=OFF"),
    ],
    "esphome": [
        E("coop-node/binary_sensor/flap/state", "OFF", retained=True),
        E("coop-node/binary_sensor/flap/state", "ON", "coop-node.flap=ON"),
        E("coop-node/binary_sensor/flap/state", "ON", retained=True),
        E("coop-node/sensor/water_temp/state", "11.4"),
        E("coop-node/sensor/water_temp/state", "nan"),
        E("coop-node/sensor/water_temp/state", "None"),
        E("coop-node/event/feeder/state", {"event_type": "tip"}, retained=True),
        E("coop-node/event/feeder/state", {"event_type": "tip"}, "coop-node.feeder=tip"),
        E("coop-node/light/lamp/state", {"state": "OFF"}),
        E("coop-node/light/lamp/state", {"state": "ON", "brightness": 9}, "coop-node.lamp=ON"),
        E("coop-node/switch/fan/state", "OFF"),
        E("coop-node/binary_sensor/fan/state", "OFF"),
        E("coop-node/switch/fan/state", "ON", "coop-node.switch.fan=ON"),
        E("coop-node/binary_sensor/fan/state", "ON", "coop-node.binary_sensor.fan=ON"),
        E("coop-node/status", "offline", "-esphome/coop-node"),
        E("coop-node/debug", "[D][sensor:094]: 11.4"),
        E("homeassistant/status", "offline"),
    ],
    "shelly": [
        E("shellies/attic-fan/relay/0", "off"),
        E("shellies/attic-fan/relay/0", "on", "attic-fan.relay0=on"),
        E("shellies/attic-fan/relay/0/command", "off"),
        E("shellies/attic-fan/relay/0/power", "37.2"),
        E("shellies/attic-fan/input_event/0", {"event": "S", "event_cnt": 211}),
        E("shellies/attic-fan/input_event/0", {"event": "L", "event_cnt": 212}, "attic-fan.input0=L"),
        E("shellies/attic-fan/input_event/0", {"event": "L", "event_cnt": 212}),
        E("shellies/attic-fan/input_event/0", {"event": "L", "event_cnt": 213}, "attic-fan.input0=L"),
        E("shellies/attic-fan/input_event/0", {"event": "", "event_cnt": 0}),
        E("shellies/attic-fan/online", "false", "-shelly/attic-fan"),
        E("sauna/status/switch:0", {"id": 0, "output": False, "source": "init"}),
        E(
            "sauna/events/rpc",
            rpc("NotifyStatus", **{"switch:0": {"id": 0, "output": True, "source": "button"}}),
            "sauna.switch:0.output=true",
        ),
        E("sauna/events/rpc", rpc("NotifyStatus", **{"switch:0": {"id": 0, "apower": 2950.0}})),
        E("sauna/status/switch:0", {"id": 0, "output": True, "apower": 2950.0}),
        E(
            "sauna/events/rpc",
            rpc(
                "NotifyEvent",
                events=[
                    {"component": "input:0", "id": 0, "event": kind, "ts": T}
                    for kind in ("btn_up", "single_push")
                ],
            ),
            "sauna.input:0=single_push",
        ),
        E("sauna/online", "true", "+shelly/sauna"),
        E(
            "sauna/events/rpc",
            rpc("NotifyEvent", events=[{"component": "script:1", "event": "ble.scan_result"}]),
        ),
        E("sump/events/rpc", rpc("NotifyFullStatus", **{"flood:0": {"alarm": False}}, sys=WOKEN)),
        E(
            "sump/events/rpc",
            rpc("NotifyFullStatus", **{"flood:0": {"alarm": True}}, sys=WOKEN),
            "sump.flood:0.alarm=true",
        ),
        E("shellies/landing/status", {"motion": False, "timestamp": 1, "bat": 80}),
        E("shellies/landing/status", {"motion": True, "timestamp": 2, "bat": 80}, "landing.motion=true"),
    ],
    "frigate": [
        E("frigate/events", dog("new"), "orchard.dog.start"),
        E("frigate/events", dog("update", top_score=0.9)),
        E("frigate/events", dog("update", ["gate"]), "orchard.dog.enter.gate"),
        E("frigate/events", dog("update", ["gate"])),
        E("frigate/events", dog("end", ["gate"], end_time=T + 27.5), "orchard.dog.end"),
        E("frigate/reviews", dog("new")),
        E("frigate/orchard/dog", "0"),
        E("frigate/orchard/dog", "1"),
        E("frigate/orchard/dog/snapshot", b"\xff\xd8\xff\xe0\x00\x10JFIF"),
        E("frigate/orchard/motion", "OFF"),
        E("frigate/orchard/motion", "ON", "orchard.motion=ON"),
        E("frigate/orchard/classification/bin", "empty"),
        E("frigate/orchard/classification/bin", "full", "orchard.bin=full"),
        E("frigate/available", "stopped", "-frigate"),
    ],
    "deepstream": [
        E("dock/ds", frame(0, "17|40.5|88|310|402|Forklift"), "bay-3.Forklift.appear"),
        E("dock/ds", frame(1, "17|41.5|88|311|402|Forklift")),
        E(
            "dock/ds",
            frame(8, "17|42|88|312|402|Forklift", "18|1|2|3|4|Vehicle|#|sedan|0.8"),
            "bay-3.Vehicle.appear",
        ),
        E("dock/ds", frame(12, "18|1|2|3|4|Vehicle")),
        E("dock/ds", frame(25), "bay-3.Forklift.leave bay-3.Vehicle.leave"),
        E("dock/ds", ENTRY, "bay-3.person.entry"),
        E("dock/ds", ENTRY | {"messageid": "m-2"}),
        E("dock/ds", ENTRY | {"messageid": "m-3", "event": {"id": "e-2"}}, "bay-3.person.appear"),
    ],
    "sparkplug": [
        E("spBv1.0/dairy/DDATA/gw2/filler", sparkplug(VALVE | {"boolean_value": True})),
        E(
            "spBv1.0/dairy/NBIRTH/gw2",
            sparkplug({"name": "bdSeq", "long_value": 4}, seq=0),
            "+sparkplug/dairy/gw2",
        ),
        E(
            "spBv1.0/dairy/DBIRTH/gw2/filler",
            sparkplug({"name": "Valve/Open", "alias": 7, "datatype": 11, "boolean_value": False}),
            "+sparkplug/dairy/gw2/filler",
        ),
        E(
            "spBv1.0/dairy/DDATA/gw2/filler",
            sparkplug(VALVE | {"boolean_value": True}),
            "dairy/gw2/filler.Valve/Open=true",
        ),
        E("spBv1.0/dairy/DDATA/gw2/filler", sparkplug({"alias": 7, "is_null": True})),
        E("spBv1.0/dairy/DCMD/gw2/filler", sparkplug({"alias": 7, "boolean_value": False})),
        E("spBv1.0/STATE/scada", {"online": True}),
        E("spBv1.0/dairy/NDEATH/gw2", sparkplug({"name": "bdSeq", "long_value": 3})),
        E("spBv1.0/dairy/NDEATH/gw2", sparkplug({"name": "bdSeq", "long_value": 4}), "-sparkplug/dairy/gw2"),
    ],
    "kepware": [
        E("iotgateway/saw", tags(Running=False, Mode="hand", Amps=3.2)),
        E("iotgateway/saw", tags(Running=True, Mode="auto"), "Line.Saw.Running=true Line.Saw.Mode=auto"),
        E("iotgateway/saw", tags(Running=None)),
    ],
    "opcua": [
        E("opcua/json/data/kiln", data_set(Door=False, Phase={"Value": "cool"})),
        E("opcua/json/data/kiln", data_set(Door={"Type": 1, "Body": True}), "kiln/3.Door=true"),
        E("opcua/json/data/kiln", data_set(Phase={"Value": "?", "Status": {"Code": 0x80000000}})),
        E(
            "opcua/json/data/kiln",
            data_set(Phase={"Value": "fire", "SourceTimestamp": STAMP}),
            "kiln/3.Phase=fire",
        ),
        E(
            "opcua/json/status/kiln",
            {"MessageType": "ua-status", "PublisherId": "kiln", "Status": 3},
            "-opcua/kiln",
        ),
    ],
    "cloudevents": [
        E("bakery/ce", TRAY | {"data": {}}, "/oven/2.bakery.tray.loaded"),
        E("bakery/ce", TRAY | {"data": {}}),
        E("bakery/ce", TRAY | {"source": "/oven/3"}, "/oven/3.bakery.tray.loaded"),
        E("bakery/ce", b"\x01\x02", "/oven/2.bakery.tray.loaded", properties=TRAY | {"id": "k-4411"}),
        E("bakery/other", {"type": "no CloudEvent"}),
    ],
}
