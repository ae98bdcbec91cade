"""One connection to an MQTT broker. When it fails it is thrown away, and the journal has the rest."""

import re
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from pydantic import Field, model_validator

from visaged.settings.password import PasswordSection
from visaged.settings.section import Location
from visaged.sinks import Unavailable

_ANSWER_SECONDS = 10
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
    def _makes_sense(self) -> Self:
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


class Connection:
    def __init__(
        self,
        options: BrokerOptions,
        tls: ssl.SSLContext | None,
        will: Message,
        subscriptions: Sequence[str],
        on_message: Callable[[MQTTMessage], None],
    ) -> None:
        port = options.port or (8883 if tls else 1883)
        self._where, self._will = f"{options.host}:{port}", will
        # Under a steady id the broker ends a dead connection, and sends its will, before this one speaks.
        client = self._client = Client(CallbackAPIVersion.VERSION2, will.topic, reconnect_on_failure=False)
        client.username_pw_set(options.username, options.read_password())
        client.will_set(will.topic, will.payload, qos=1, retain=True)
        if tls:
            client.tls_set_context(tls)
        answered = threading.Event()
        verdicts: list[ReasonCode] = []

        def on_connect(_: Client, __: object, ___: object, reason: ReasonCode, ____: object) -> None:
            verdicts.append(reason)
            answered.set()

        client.on_connect = on_connect
        client.on_disconnect = lambda *_: answered.set()
        client.on_message = lambda _client, _data, message: on_message(message)
        try:
            client.connect(options.host, port, _KEEPALIVE_SECONDS)
        except OSError as error:
            raise Unavailable(f"cannot reach the broker at {self._where}: {error}") from None
        client.loop_start()
        answered.wait(_ANSWER_SECONDS)
        if not verdicts or verdicts[0].is_failure:
            self.drop()
            reason = verdicts[0] if verdicts else "no MQTT reply (is `tls` set as the broker expects?)"
            raise Unavailable(f"the broker at {self._where} did not let us in: {reason}")
        client.subscribe([(topic, 0) for topic in subscriptions])

    @property
    def alive(self) -> bool:
        return self._client.is_connected()

    def publish(self, messages: Sequence[Message]) -> None:
        """Returns once the broker has acknowledged them all."""
        for start in range(0, len(messages), _IN_FLIGHT):
            sent = [
                self._client.publish(topic, payload, qos=1, retain=retain)
                for topic, payload, retain in messages[start : start + _IN_FLIGHT]
            ]
            if not all(map(self._acknowledged, sent)):
                self.drop()
                raise Unavailable(f"lost the broker at {self._where}")

    def close(self) -> None:
        """The broker sends no will after a goodbye, so it is sent here."""
        if self.alive:
            with suppress(Unavailable):
                self.publish([self._will])
        self.drop()

    def drop(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _acknowledged(self, sent: MQTTMessageInfo) -> bool:
        with suppress(RuntimeError):  # paho's word for a message that it could not send
            for _ in range(4 * _ANSWER_SECONDS):
                sent.wait_for_publish(0.25)
                if sent.is_published() or not self.alive:
                    return sent.is_published()
        return False
