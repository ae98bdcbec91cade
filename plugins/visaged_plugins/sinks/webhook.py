"""Posts each event as JSON, signed as the Standard Webhooks specification lays down."""

import base64
import hashlib
import hmac
import json
import logging
import math
import time
from typing import Annotated
from uuid import uuid4

import httpx
from pydantic import ConfigDict, Field, SecretStr, field_validator

from visaged.errors import SettingsError
from visaged.events import WIRE_VERSION, Event
from visaged.settings.password import PasswordSection
from visaged.settings.section import Location
from visaged.sinks import Sink, SinkContext, Unavailable
from visaged_plugins.retry_after import retry_seconds
from visaged_plugins.sinks.rejections import RejectionCount
from visaged_plugins.sinks.tls import tls_context

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]

_LONGEST_WAIT_SECONDS = 3600  # whatever Retry-After says


class WebhookSink(Sink):
    class Options(PasswordSection):
        # The password is the signing secret: secret, secret_file, secret_env or secret_credential.
        model_config = ConfigDict(alias_generator=lambda name: name.replace("password", "secret"))

        url: SecretStr
        headers: dict[HeaderName, SecretStr] = Field(default_factory=dict)
        picture: bool = False
        timeout: float = Field(10, gt=0, le=300)
        ca_file: Location | None = None

        @field_validator("url")
        @classmethod
        def _is_http(cls, url: SecretStr) -> SecretStr:
            try:
                parsed = httpx.URL(url.get_secret_value().strip())
            except httpx.InvalidURL:
                parsed = httpx.URL()
            if parsed.scheme not in ("http", "https") or not parsed.host:
                raise ValueError("it must be an http:// or https:// address")
            return SecretStr(str(parsed))

        @field_validator("headers")
        @classmethod
        def _are_plain(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
            for name, secret in headers.items():
                value = secret.get_secret_value()
                if not (value.isascii() and value.isprintable() and value == value.strip()):
                    raise ValueError(f"{name} must be one line of ASCII, with no space at either end")
            return headers

    def __init__(self, options: Options, context: SinkContext) -> None:
        self._options, self._context = options, context
        self._key()
        self._rejections = RejectionCount()
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each URL, and those hold tokens
        self._client = httpx.Client(
            headers={"user-agent": "visaged"} | {k: v.get_secret_value() for k, v in options.headers.items()},
            verify=tls_context(options.ca_file),
            timeout=options.timeout,
            trust_env=False,
        )

    def deliver(self, event: Event) -> None:
        # The time keeps apart the events of two daemons that share a receiver.
        message_id = f"{event['seq']}-{round(event['time'] * 1000)}"
        status, wait = self._post(message_id, {**event, **self._picture(event)})
        self._rejections.note(status, "the receiver")
        if status == 410:
            raise Unavailable(
                "the receiver answered 410 Gone, so it is sent nothing more until this sink's settings "
                "change or the daemon restarts",
                retry_after=math.inf,
            )
        if not 200 <= status < 300:
            raise Unavailable(f"the receiver answered {status}", min(wait, _LONGEST_WAIT_SECONDS))

    def test(self) -> None:
        content = {"v": WIRE_VERSION, "type": "test", "time": round(time.time(), 3), "camera": None}
        status, _ = self._post(f"test-{uuid4().hex}", content)
        if not 200 <= status < 300:
            raise Unavailable(f"the receiver answered {status}")

    def close(self) -> None:
        self._client.close()

    def _post(self, message_id: str, content: object) -> tuple[int, float]:
        """Returns the reply's status, and the seconds that it asks to be left alone."""
        body, now = json.dumps(content).encode(), str(int(time.time()))
        headers = {"content-type": "application/json", "webhook-id": message_id, "webhook-timestamp": now}
        if key := self._key():
            headers["webhook-signature"] = signature(key, message_id, now, body)
        url = self._options.url.get_secret_value()
        try:
            # The reply's body is never read, so it can be neither huge nor endless.
            with self._client.stream("POST", url, content=body, headers=headers) as reply:
                return reply.status_code, retry_seconds(reply.headers.get("retry-after", ""))
        except httpx.HTTPError as error:
            raise Unavailable(
                f"cannot reach {httpx.URL(url).host}: {error or type(error).__name__}"
            ) from None

    def _picture(self, event: Event) -> dict[str, str | None]:
        if not self._options.picture or "visit" not in event:
            return {}
        jpeg = self._context.snapshot(event["visit"])
        return {"picture": base64.b64encode(jpeg).decode() if jpeg else None}

    def _key(self) -> bytes | None:
        secret = self._options.read_password()
        if secret is None:
            return None
        try:
            # The padding may be missing, and b64decode ignores any that is spare.
            key = base64.b64decode(secret[6:] + "==") if secret.startswith("whsec_") else secret.encode()
        except ValueError:
            key = b""
        if not key:
            raise SettingsError("the webhook's secret is empty, or starts with whsec_ and is not base64")
        return key


def signature(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, hashlib.sha256)
    return f"v1,{base64.b64encode(digest).decode()}"
