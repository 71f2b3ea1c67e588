"""Publishes verdicts and camera states to an MQTT 5 broker."""

import json
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from paho.mqtt.client import MQTT_ERR_QUEUE_SIZE, Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edgepad.credentials import read_setting, tls_context
from edgepad.outputs.events import CameraStatus, Event, Presented
from edgepad.outputs.output import MAX_WAITING, Output
from edgepad.outputs.settings import MqttSettings

_KEEPALIVE_S = 10
_GOODBYE_S = 0.5


class Mqtt(Output[Event]):
    def __init__(self, settings: MqttSettings) -> None:
        files = (settings.password_file, settings.ca_file, settings.cert_file, settings.key_file)
        contents = [read_setting(file) if file else "" for file in files]
        super().__init__("mqtt", (settings, contents))
        self.problem = "connecting"
        self._root = f"edgepad/{_level(settings.node)}"
        self._cameras: dict[str, CameraStatus] = {}
        self._address = settings.host, settings.port or (8883 if settings.uses_tls else 1883)
        self._client = client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        if settings.uses_tls:
            client.tls_set_context(
                tls_context(
                    ssl.Purpose.SERVER_AUTH, settings.cert_file, settings.key_file, settings.ca_file
                )
            )
        if settings.username:
            client.username_pw_set(settings.username, contents[0].strip("\r\n") or None)
        client.will_set(f"{self._root}/status", "offline", qos=1, retain=True)
        client.max_queued_messages_set(MAX_WAITING)
        client.reconnect_delay_set(1, 8)
        client.on_connect = self._connected
        client.on_connect_fail = client.on_disconnect = self._lost

    def send(self, event: Event) -> None:
        self._put(event)

    def run(self) -> None:
        client = self._client
        client.connect_async(*self._address, keepalive=_KEEPALIVE_S, clean_start=True)
        client.loop_start()
        while (event := self._take(None)) is not None:
            if isinstance(event, CameraStatus):
                self._cameras[event.camera] = event
                self._publish_status(event)
            else:
                self._publish_verdict(event)
        self._confirmed("status", "offline", _GOODBYE_S, retain=True)
        client.disconnect()
        client.loop_stop()

    def _publish_verdict(self, event: Presented) -> None:
        topic = f"{self._root}/{_level(event.camera)}/decision"
        presentation = event.presentation
        if not presentation.is_live:
            if self._client.publish(topic, _payload(event), qos=1).rc == MQTT_ERR_QUEUE_SIZE:
                self.dropped += 1
        # Bytes sent to a stalled broker arrive when it wakes, so it must first show that it reads.
        # Half of the verdict's life is kept for the way to the subscriber.
        elif self._confirmed("ping", "", presentation.seconds_left / 2):
            properties = Properties(PacketTypes.PUBLISH)
            properties.MessageExpiryInterval = max(1, int(presentation.seconds_left))
            # QoS 0: neither this client nor the broker sends it again after a reconnect.
            self._client.publish(topic, _payload(event), qos=0, properties=properties)
        else:
            self.dropped += 1

    def _publish_status(self, status: CameraStatus) -> None:
        if self._client.is_connected():
            topic = f"{self._root}/{_level(status.camera)}/state"
            self._client.publish(topic, _payload(status), retain=True)

    def _confirmed(self, level: str, payload: str, timeout: float, retain: bool = False) -> bool:
        if self._client.is_connected():
            # paho raises these when the connection is lost, or its queue is full.
            with suppress(RuntimeError, ValueError):
                message = self._client.publish(f"{self._root}/{level}", payload, 1, retain)
                message.wait_for_publish(max(timeout, 0))
                return message.is_published()
        return False

    def _connected(self, client: Client, _: object, __: object, reason: Any, ___: object) -> None:
        if reason.is_failure:
            self._report(f"the broker refuses ({reason}); check the username and password")
            return
        self._report(None)
        client.publish(f"{self._root}/status", "online", qos=1, retain=True)
        for status in list(self._cameras.values()):
            self._publish_status(status)

    def _lost(self, *_: object) -> None:
        # A refusal is followed by a disconnection, which would hide its cause.
        if self.problem in (None, "connecting") and not self._stopping.is_set():
            host, port = self._address
            self._report(f"no connection to {host}:{port}; check the broker, and its certificate")


def _level(name: str) -> str:
    """A name as one topic level: no separator, wildcard or control character survives."""
    return quote(name, safe="")


def _payload(event: Event) -> str:
    return json.dumps(event.to_dict())
