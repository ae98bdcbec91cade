"""One connection to an MQTT broker. One that fails is discarded, and unsent events stay in the journal."""

import re
import secrets
import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from pydantic import Field, model_validator

from visaged.settings.password import PasswordSection
from visaged.settings.section import Location
from visaged.sinks import Unavailable

_SILENCE_SECONDS = 10
_KEEPALIVE_SECONDS = 20
_IN_FLIGHT = 20


class BrokerOptions(PasswordSection):
    host: str
    port: int | None = Field(None, ge=1, le=65535)  # 1883, or 8883 with TLS
    username: str | None = None
    tls: bool = False
    ca_file: Location | None = None
    cert_file: Location | None = None
    key_file: Location | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not re.fullmatch(r"[\w.-]+|[0-9A-Fa-f]*(:[0-9A-Fa-f.]*){2,}", self.host):
            raise ValueError("host must be a name or an address, with no mqtt:// and no port")
        if not self.tls and (self.ca_file or self.cert_file):
            raise ValueError("ca_file and cert_file need tls = true")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.username is None and any(getattr(self, key) for key in PasswordSection.model_fields):
            raise ValueError("a password needs a username")
        return self


class Message(NamedTuple):
    topic: str
    payload: bytes  # an empty one clears what is retained
    retain: bool = True


class BrokerConnection:
    def __init__(self, options: BrokerOptions, tls: ssl.SSLContext | None, will: Message | None) -> None:
        """With no will it has a random client id, and so disturbs no other connection."""
        port = options.port or (8883 if tls else 1883)
        self._where, self._will = f"{options.host}:{port}", will
        self._received: list[Message] = []  # published while it was subscribed
        self._listed: dict[str, bytes] = {}  # retained, and sent because it subscribed
        self._connack: ReasonCode | None = None
        self._answered: set[int] = set()  # ids of messages
        self.alive = True
        self._changed = threading.Condition()  # paho's thread notifies it of each packet
        # Under a steady id the broker ends a dead connection, and sends its will, before this one starts.
        client_id = will.topic if will else f"visaged-test-{secrets.token_hex(4)}"
        client = self._client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.username_pw_set(options.username, options.read_password())
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=True)
        if tls:
            client.tls_set_context(tls)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish = client.on_unsubscribe = self._on_answer
        client.on_message = self._on_message
        try:
            client.connect(options.host, port, _KEEPALIVE_SECONDS)
        except OSError as error:
            raise Unavailable(f"cannot reach the broker at {self._where}: {error}") from None
        self._set_tcp_option(socket.TCP_NODELAY)
        client.loop_start()
        self._wait_for(lambda: self._connack is not None)
        if self._connack is None or self._connack.is_failure:
            self.drop()
            reason = self._connack or "no MQTT reply (is `tls` set as the broker expects?)"
            raise Unavailable(f"the broker at {self._where} did not let us in: {reason}")

    def subscribe(self, topic: str) -> None:
        self._client.subscribe(topic)

    def take_received(self) -> list[Message]:
        with self._changed:
            received, self._received = self._received, []
        return received

    def retained(self, patterns: list[str]) -> dict[str, bytes]:
        """What the broker holds. It sends that on a subscription, before it answers the next request."""
        self._listed = {}
        self._client.subscribe([(pattern, 0) for pattern in patterns])
        _, first_try = self._client.unsubscribe(patterns)
        # With thousands to send, mosquitto drops whatever overflows its queue, that answer included.
        self._wait_for(lambda: first_try in self._answered, silence=1)
        self._await_answers({self._client.unsubscribe(patterns)[1] or 0})
        with self._changed:
            listed, self._listed = self._listed, {}
        return listed

    def publish(self, messages: Sequence[Message]) -> None:
        """Returns once the broker has acknowledged them all."""
        for start in range(0, len(messages), _IN_FLIGHT):
            batch = messages[start : start + _IN_FLIGHT]
            self._await_answers(
                {self._client.publish(topic, data, 1, retain).mid for topic, data, retain in batch}
            )

    def close(self) -> None:
        """The broker sends no will after a clean disconnect, so it is sent here."""
        if self.alive and self._will:
            with suppress(Unavailable):
                self.publish([self._will])
        self.drop()

    def drop(self) -> None:
        self.alive = False
        client = self._client
        client.disconnect()
        client.loop_stop()
        # paho closes its last sockets when it is freed, which these references would put off.
        client.on_connect = client.on_disconnect = client.on_message = None
        client.on_publish = client.on_unsubscribe = None

    def _await_answers(self, message_ids: set[int]) -> None:
        if not self._wait_for(lambda: message_ids <= self._answered):
            self.drop()
            raise Unavailable(f"lost the broker at {self._where}")
        self._answered.clear()

    def _wait_for(self, condition: Callable[[], bool], silence: float = _SILENCE_SECONDS) -> bool:
        """Gives up only on silence, since a large gallery's retained messages take long to arrive."""
        with self._changed:
            while not condition() and self.alive and self._changed.wait(silence):
                pass
            return condition()

    def _set_tcp_option(self, option: int) -> None:
        if isinstance(connection := self._client.socket(), socket.socket):
            with suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, option, 1)

    def _on_connect(self, _client: Client, _data: None, _flags: object, code: ReasonCode, *_: object) -> None:
        with self._changed:
            self._connack = code
            self._changed.notify()

    def _on_disconnect(self, *_: object) -> None:
        with self._changed:
            self.alive = False
            self._changed.notify()

    def _on_answer(self, _client: Client, _data: None, message_id: int, *_: object) -> None:
        # mosquitto holds back its next answer until TCP has acknowledged this one, which could take 40 ms.
        self._set_tcp_option(socket.TCP_QUICKACK)
        with self._changed:
            self._answered.add(message_id)
            self._changed.notify()

    def _on_message(self, _client: Client, _data: None, message: MQTTMessage) -> None:
        with self._changed:
            if message.retain:
                self._listed[message.topic] = bytes(message.payload)
            else:
                self._received.append(Message(message.topic, bytes(message.payload), retain=False))
            self._changed.notify()
