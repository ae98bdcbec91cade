"""One address of a notify sink, reached through Apprise."""

import hashlib
import logging
import re
from collections.abc import Sequence

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.attachment.memory import AttachMemory

from visaged.errors import SettingsError
from visaged.events import Event
from visaged.sinks import Rejected, Sink, SinkContext, Unavailable
from visaged_plugins.sinks import alert_text
from visaged_plugins.sinks.rejections import REJECTIONS, RejectionCount

# Apprise gives an HTTP or SMTP status only in its log. ntfy's own codes begin with the status.
_STATUS = re.compile(r"(?:error=|was refused: )(\d{3})")
_NO_SUCH_RECIPIENT = {*REJECTIONS, 403, 404, 550, 553}

# Their warnings quote topics and addresses, which are secrets.
for library in ("apprise", "urllib3"):
    logging.getLogger(library).propagate = False


class _Failed(Unavailable):
    def __init__(self, label: str, status: int | None) -> None:
        reason = f"answered {status}" if status else "cannot be reached, or did not let us in"
        super().__init__(f"{label} {reason}")
        self.status = status


class AppriseReceiver(Sink):
    def __init__(self, service: NotifyBase, number: int, context: SinkContext, picture: bool) -> None:
        self._service, self._context, self._picture = service, context, picture
        self._label = f"address {number} ({service.service_name})"
        self._rejections = RejectionCount()

    def deliver(self, event: Event) -> None:
        try:
            self._send_event(event)
        except _Failed as failure:
            if len(self._service) > 1 and failure.status in _NO_SUCH_RECIPIENT:
                raise Rejected(f"{failure}, and a retry would repeat it to its other recipients") from None
            self._rejections.note(failure.status, self._label)
            raise
        self._rejections.note(None, self._label)

    def test(self) -> None:
        self._send("Test from visaged", f"Alerts from the sink {self._context.name} will arrive here.")

    def _send_event(self, event: Event) -> None:
        wanted, attaches = self._picture and "visit" in event, self._service.attachment_support
        title, body = alert_text.title(event), alert_text.body(event, link_picture=wanted and not attaches)
        jpeg = None
        if wanted and attaches:
            jpeg = self._context.scene(event["visit"]) or self._context.snapshot(event["visit"])
        try:
            self._send(title, body, jpeg)
        except _Failed as failure:
            # An ntfy server, for one, takes no files until it is set up to.
            if not jpeg or failure.status not in REJECTIONS or len(self._service) > 1:
                raise
            self._send(title, f"{body}\nThe picture was refused.")

    def _send(self, title: str, body: str, jpeg: bytes | None = None) -> None:
        attachment = AttachMemory(jpeg, "visit.jpg", "image/jpeg") if jpeg else None
        # Told that it is text, Apprise escapes it for a service that takes HTML or Markdown.
        result = Apprise(self._service, asset=self._service.asset).notify(
            body, title, body_format=NotifyFormat.TEXT, attach=attachment
        )
        if not result:
            status = _STATUS.search("\n".join(entry.message for entry in result.logs()))
            raise _Failed(self._label, int(status[1]) if status else None)


def receivers_at(urls: Sequence[str], context: SinkContext, picture: bool) -> dict[str, AppriseReceiver]:
    """Each under a key that stays the same from run to run, and is too short to give its address away."""
    # With no icon, which phones would load from github.com, and no threads, which would hold up the exit.
    asset = AppriseAsset(
        app_id="visaged",
        app_desc="visaged",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        image_path_mask=False,
        async_mode=False,
        service_timeout=0,
    )
    services = Apprise(asset=asset)
    for url in urls:
        if not services.add(url):
            raise SettingsError(
                f"sink {context.name}: Apprise cannot use address {len(services) + 1}: "
                "it should look like ntfy://TOPIC, tgram://TOKEN/CHAT or mailtos://USER:PASSWORD@HOST"
            )
    return {
        hashlib.sha256(url.encode()).hexdigest()[:8]: AppriseReceiver(service, number, context, picture)
        for number, (url, service) in enumerate(zip(services.urls(), services, strict=True), 1)
    }
