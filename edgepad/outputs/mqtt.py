"""Publishes verdicts and camera states to an MQTT 5 broker."""

import json
import ssl
from collections import deque
from contextlib import suppress
from time import monotonic
from urllib.parse import quote

from paho.mqtt.client import Client, MQTTMessageInfo, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgepad.credentials import read_setting, tls_context
from edgepad.outputs.events import CameraStatus, Event, Presented
from edgepad.outputs.output import MAX_WAITING, Output
from edgepad.outputs.settings import MqttSettings

_KEEPALIVE_S = 10
_GOODBYE_S = 0.4
_TICK_S = 0.2
_RETRY_S = 2.0
_CREDENTIALS = "check the username and password, and that the broker admits this client"
# By the reason code with which a broker refuses a connection.
_REMEDIES = {
    132: "use a broker that speaks MQTT 5",
    133: "let it take client ids such as edgepad-NODE, or shorten node",
    134: _CREDENTIALS,
    135: _CREDENTIALS,
    154: "let it keep retained messages",
    155: "let it take QoS 1",
}


class Mqtt(Output[Event]):
    def __init__(self, settings: MqttSettings) -> None:
        files = (settings.password_file, settings.ca_file, settings.cert_file, settings.key_file)
        contents = [read_setting(file) if file else "" for file in files]
        super().__init__("mqtt", (settings, contents))
        self.problem = "connecting"
        self._root = f"edgepad/{_level(settings.node)}"
        self._cameras: dict[str, CameraStatus] = {}
        self._address = settings.host, settings.port or (8883 if settings.uses_tls else 1883)
        # paho's thread writes these, and `run` acts on them.
        self._link_problem: str | None = self.problem
        self._is_new_session = self._was_refused = False
        self._acknowledged: deque[tuple[int, ReasonCode]] = deque()
        # By message id, the topic and verdict of what is not yet acknowledged.
        self._sent: dict[int, tuple[str, Presented | None]] = {}
        self._denied: dict[str, ReasonCode] = {}
        self._announced_at = 0.0
        # With a fixed id, the broker ends the old session, will and all, before the new begins.
        name = f"edgepad-{_level(settings.node)}"
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTv5)
        if settings.uses_tls:
            client.tls_set_context(
                tls_context(
                    ssl.Purpose.SERVER_AUTH, settings.cert_file, settings.key_file, settings.ca_file
                )
            )
        if settings.username:
            client.username_pw_set(settings.username, contents[0].strip("\r\n") or None)
        client.will_set(f"{self._root}/status", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 8)
        client.on_connect = self._connected
        client.on_publish = lambda _, __, mid, reason, ___: self._acknowledged.append((mid, reason))
        client.on_connect_fail = client.on_disconnect = self._lost

    def send(self, event: Event) -> None:
        self._put(event)

    def run(self) -> None:
        client = self._client
        client.connect_async(*self._address, keepalive=_KEEPALIVE_S, clean_start=True)
        client.loop_start()
        while (event := self._take(_TICK_S)) is not None or not self._stopping.is_set():
            self._catch_up()
            if isinstance(event, CameraStatus):
                self._settle(event)
                self._cameras[event.camera] = event
                self._publish_status(event)
            elif event is not None:
                self._publish_verdict(event)
        # Alarms that were sent before it are acknowledged before it.
        said = self._confirmed("status", "offline", _GOODBYE_S)
        self._read_acknowledgements()
        farewell = "Normal disconnection" if said else "Disconnect with will message"
        client.disconnect(ReasonCode(PacketTypes.DISCONNECT, farewell))
        client.loop_stop()

    def _catch_up(self) -> None:
        self._read_acknowledgements()
        if self._is_new_session:
            self._is_new_session = False
            self._denied.clear()
            self._announce()
        elif "status" in self._denied and monotonic() > self._announced_at + _RETRY_S:
            self._announce()
        denials = (
            f"the broker refuses {self._root}/{level} ({reason}); let this user publish there"
            for level, reason in self._denied.items()
        )
        self._report(self._link_problem or next(denials, None))

    def _announce(self) -> None:
        self._announced_at = monotonic()
        if self._client.is_connected():
            self._publish_surely("status", "online")
        for status in self._cameras.values():
            self._publish_status(status)

    def _read_acknowledgements(self) -> None:
        while self._acknowledged:
            mid, reason = self._acknowledged.popleft()
            if mid not in self._sent:  # paho also tells of QoS 0.
                continue
            level, event = self._sent.pop(mid)
            self._denied.pop(level, None)
            if reason.is_failure:
                self._denied[level] = reason
            if event is not None:
                self._settle(event, lost=reason.is_failure)

    def _publish_verdict(self, event: Presented) -> None:
        level, presentation = f"{_level(event.camera)}/decision", event.presentation
        if not presentation.is_live:
            # Limited here, not in paho, whose full queue would refuse `online` as well.
            if len(self._under_way) > MAX_WAITING:
                self._settle(event, lost=True)
            else:
                self._publish_surely(level, _payload(event), event)
            return
        # Bytes sent to a stalled broker arrive when it wakes, so it must first show that it reads.
        # Half of the verdict's life is kept for the way to the subscriber.
        is_read = self._confirmed("ping", "", presentation.seconds_left / 2)
        # If a successor has taken it over meanwhile, sending it here too would send it twice.
        if self._settle(event, lost=not is_read or level in self._denied) and is_read:
            properties = Properties(PacketTypes.PUBLISH)
            properties.MessageExpiryInterval = max(1, int(presentation.seconds_left))
            # QoS 0: neither this client nor the broker sends it again after a reconnect.
            self._client.publish(f"{self._root}/{level}", _payload(event), properties=properties)

    def _publish_status(self, status: CameraStatus) -> None:
        if self._client.is_connected():
            topic = f"{self._root}/{_level(status.camera)}/state"
            self._client.publish(topic, _payload(status), retain=True)

    def _publish_surely(
        self, level: str, payload: str, event: Presented | None = None
    ) -> MQTTMessageInfo:
        """paho keeps it through an outage."""
        message = self._client.publish(f"{self._root}/{level}", payload, 1, level == "status")
        self._sent[message.mid] = level, event
        return message

    def _confirmed(self, level: str, payload: str, timeout: float) -> bool:
        if self._client.is_connected():
            with suppress(RuntimeError):  # The connection is lost.
                message = self._publish_surely(level, payload)
                message.wait_for_publish(max(timeout, 0))
                self._read_acknowledgements()
                return message.is_published() and level not in self._denied
        return False

    def _connected(
        self, _: Client, __: object, ___: object, reason: ReasonCode, *____: object
    ) -> None:
        self._was_refused = reason.is_failure
        if reason.is_failure:
            remedy = _REMEDIES.get(reason.value, "see the broker's log")
            self._link_problem = f"the broker refuses ({reason}); {remedy}"
        else:
            self._link_problem, self._is_new_session = None, True

    def _lost(self, *_: object) -> None:
        # A refusal is followed by a disconnection, which would hide its cause.
        if not self._was_refused:
            host, port = self._address
            self._link_problem = (
                f"no connection to {host}:{port}; check the broker, its certificate, "
                "and that no other daemon has this node"
            )
        self._was_refused = False


def _level(name: str) -> str:
    """A name as one topic level: no separator, wildcard or control character survives."""
    return quote(name, safe="")


def _payload(event: Event) -> str:
    return json.dumps(event.to_dict())
