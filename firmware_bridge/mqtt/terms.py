"""What a broker allows, and what to do when it says no."""

import ssl
from dataclasses import dataclass

from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge_ne.firmware_bridge.mqtt.address import PASSWORD_VARIABLE, Address
from edge_ne.trainer.core.errors import EdgeNeError

LARGEST_PACKET = 268_435_455
_IN_FLIGHT_UNSTATED, _MOST_IN_FLIGHT = 10, 100  # MQTT 3.1.1 cannot say, and HiveMQ's default is 10.

_LOGIN = f"check the user name and password, which {PASSWORD_VARIABLE} may hold"
_FIXES = {
    "Bad user name or password": _LOGIN,
    "Not authorized": f"{_LOGIN}, and that its ACL lets this user write edge-ne/<device>/status",
    "Client identifier not valid": "let it take the client id edge-ne-<device>, or choose a shorter --device",
    "Unsupported protocol version": "leave `protocol` out of the URL; it must speak MQTT 5 or 3.1.1",
    "Packet too large": "raise its largest packet size to 10 kB or more",
}
_PASSING = ("Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded")

# By OpenSSL's X509_V_ERR numbers.
_CERTIFICATE_FIXES = {
    9: "set this device's clock",
    10: "renew it, or set this device's clock",
    62: "use the host name that the certificate gives",
    64: "use the host name that the certificate gives",
}
_STRICT_CHECKS = range(78, 95)


class RefusedError(EdgeNeError):
    """The broker was reached and said no, so trying again will not help."""


@dataclass
class Terms:
    """`largest` is a packet's bytes, and `in_flight` the messages that may wait for their acknowledgement."""

    largest: int = LARGEST_PACKET
    in_flight: int = _IN_FLIGHT_UNSTATED
    qos: int = 1
    retains: bool = True
    keepalive: int | None = None

    def take(self, connack: Properties) -> None:
        """Of an MQTT 5 broker, for which a limit that is not stated is none."""
        self.largest = getattr(connack, "MaximumPacketSize", LARGEST_PACKET)
        self.in_flight = min(getattr(connack, "ReceiveMaximum", _MOST_IN_FLIGHT), _MOST_IN_FLIGHT)
        self.qos = min(getattr(connack, "MaximumQoS", 1), self.qos)
        self.retains &= bool(getattr(connack, "RetainAvailable", True))
        self.keepalive = getattr(connack, "ServerKeepAlive", None)

    def give_way(self, verdict: ReasonCode) -> bool:
        """Ask less of the will, if that is what was refused. Says whether it is worth asking again."""
        if verdict.getName() == "Retain not supported" and self.retains:
            self.retains = False
        elif verdict.getName() == "QoS not supported" and self.qos:
            self.qos = 0
        else:
            return False
        return True


def refusal(address: Address, verdict: ReasonCode) -> EdgeNeError:
    kind = EdgeNeError if verdict.getName() in _PASSING else RefusedError
    return kind(
        f"{address} refused the connection ({verdict}): {_FIXES.get(verdict.getName(), 'see its log')}"
    )


def distrust(address: Address, error: ssl.SSLCertVerificationError) -> RefusedError:
    fix = _CERTIFICATE_FIXES.get(error.verify_code, "add ?ca=FILE to the URL, with the CA that signed it")
    if error.verify_code in _STRICT_CHECKS:
        fix = "Python 3.13 and later ask more of a system-wide CA, so name it with ?ca=FILE or make it anew"
    return RefusedError(f"the certificate of {address} is not trusted ({error.verify_message}): {fix}")
