"""A password, given in the settings or kept somewhere safer."""

import os
from pathlib import Path
from typing import Self

from pydantic import SecretStr, model_validator

from visaged.errors import SettingsError
from visaged.settings.section import Location, Section


class PasswordSection(Section):
    password: SecretStr | None = None
    password_file: Location | None = None
    password_env: str | None = None
    password_credential: str | None = None  # a name that the unit gives to LoadCredential=

    @model_validator(mode="after")
    def _one_at_most(self) -> Self:
        given = [self._key(key) for key in PasswordSection.model_fields if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}")
        return self

    def read_password(self, every_line: bool = False) -> str | None:
        """Read afresh each time, so that a changed file needs no restart."""
        if self.password_env is not None:
            if self.password_env not in os.environ:
                raise SettingsError(f"{self._key('password_env')}: no environment variable has that name")
            return os.environ[self.password_env]
        if self.password_credential is not None:
            # The default is the service's folder, so that root's commands find its credentials too.
            folder = os.environ.get("CREDENTIALS_DIRECTORY", "/run/credentials/visaged.service")
            text = _text(Path(folder, self.password_credential), self._key("password_credential"))
        elif self.password_file is not None:
            text = _text(self.password_file, self._key("password_file"))
        else:
            return None if self.password is None else self.password.get_secret_value()
        return text if every_line else text.partition("\n")[0]

    def _key(self, field: str) -> str:
        """As the operator writes it: a plugin may have these fields under other names."""
        return type(self).model_fields[field].alias or field


def _text(path: Path, key: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingsError(f"{key}: cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise SettingsError(f"{key}: save {path} as UTF-8") from None
