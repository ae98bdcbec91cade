"""Sends one readable message a visit, with its picture, to ntfy, Telegram, e-mail and the like."""

from collections.abc import Mapping
from typing import Self

from pydantic import ConfigDict, SecretStr, model_validator

from visaged.errors import SettingsError, VisagedError
from visaged.settings.password import PasswordSection
from visaged.sinks import Notifier, Sink, SinkContext, Unavailable


class NotifySink(Notifier):
    class Options(PasswordSection):
        # An address holds its own password: url, url_file, url_env or url_credential.
        model_config = ConfigDict(alias_generator=lambda name: name.replace("password", "url"))

        urls: tuple[SecretStr, ...] = ()
        picture: bool = True

        @model_validator(mode="after")
        def _has_address(self) -> Self:
            if not self.urls and not self.model_fields_set & PasswordSection.model_fields.keys():
                raise ValueError("give url, urls, url_file, url_env or url_credential")
            return self

        def read_urls(self) -> list[str]:
            texts = [
                self.read_password(every_line=True) or "",
                *(url.get_secret_value() for url in self.urls),
            ]
            lines = (line.strip() for text in texts for line in text.splitlines())
            return [line for line in lines if line and not line.startswith("#")]

    def __init__(self, options: Options, context: SinkContext) -> None:
        # Every command reads the settings, and Apprise is slow to import.
        from visaged_plugins.sinks.apprise_receiver import receivers_at

        self._receivers = receivers_at(options.read_urls(), context, options.picture)
        if not self._receivers:
            raise SettingsError(f"sink {context.name}: its url is empty")

    def receivers(self) -> Mapping[str, Sink]:
        return self._receivers

    def test(self) -> None:
        failures = []
        for receiver in self._receivers.values():
            try:
                receiver.test()
            except VisagedError as error:
                failures.append(str(error))
        if failures:
            raise Unavailable("; ".join(failures))
