"""A camera's address as people type it. This is the one place that decides what may be shown of it."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from visaged.errors import SettingsError

_URL = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*)://(?P<rest>.*)", re.DOTALL)
# A password may hold any character, so the login runs to the last @.
_LOGIN = re.compile(r"(?P<user>[^:/]*)(?::(?P<password>.*))?@(?P<rest>[^@]*)", re.DOTALL)
_HOST_AND_PATH = re.compile(r"(?P<host>(?:\[[\w:.%]+\]|[\w.-]+)(?::(?P<port>\d{1,5}))?)(?P<path>[/?].*)?")
# Some cameras take the login in the path or query instead.
_CREDENTIAL_KEY = re.compile(r"(?:pas|pw|use|usr|token|key|auth|secret)[a-z]{0,8}=", re.IGNORECASE)
_MAY_BE_SECRET = re.compile(rf":.*@.*|{_CREDENTIAL_KEY.pattern}.*", re.IGNORECASE | re.DOTALL)
_ESCAPED = re.compile(r"(?:[^%@/?# ]|%[0-9A-Fa-f]{2})*")
_LOCAL_CAMERA = re.compile(r"/dev/(video\d+|v4l/.+)")
_LAST_PORT = 65535
_NEEDS_NO_ESCAPE = "!$&'()*,;="


@dataclass(frozen=True)
class Address:
    scheme: str  # names the source plugin
    host: str = ""  # with its port; empty for what is on this machine
    path: str = field(default="", repr=False)  # some cameras take their password in the path or query
    user: str = field(default="", repr=False)
    passwords: tuple[str, ...] = field(default=(), repr=False)  # what the text may mean, likeliest first

    @classmethod
    def parse(cls, text: str) -> "Address":
        url = _URL.fullmatch(text.strip())
        if url is None:
            return cls("v4l2" if _LOCAL_CAMERA.fullmatch(text) else "file", path=text)
        scheme, rest = url["scheme"].lower(), url["rest"]
        if scheme in ("file", "v4l2"):
            return cls(scheme, path=unquote(rest))
        # An @ after a credential's key in the path is part of its value, and ends no login.
        for end in [*(key.end() for key in _CREDENTIAL_KEY.finditer(rest)), len(rest)]:
            login = _LOGIN.fullmatch(rest[:end])
            if target := _HOST_AND_PATH.fullmatch(login["rest"] if login else rest[:end]):
                if int(target["port"] or 0) > _LAST_PORT:
                    break
                user, password = login.group("user", "password") if login else ("", None)
                path = (target["path"] or "") + rest[end:]
                return cls(scheme, target["host"], path, unquote(user), _password_candidates(password))
        raise SettingsError(f"the URL must look like {scheme}://USER:PASSWORD@HOST:PORT/PATH")

    def urls(self) -> list[str]:
        """What to hand to the source plugin, one for each candidate password. Never log these."""
        if not self.host:
            return [self.path]
        user = quote(self.user, _NEEDS_NO_ESCAPE)
        logins = [f"{user}:{quote(password, _NEEDS_NO_ESCAPE)}@" for password in self.passwords]
        return [
            f"{self.scheme}://{login}{self.host}{self.path}" for login in logins or [user and f"{user}:@"]
        ]

    def __str__(self) -> str:
        if self.host:
            return f"{self.scheme}://{self.host}"
        # A URL with a mistyped scheme is taken for a path.
        return _MAY_BE_SECRET.sub("***", self.path)


def _password_candidates(password: str | None) -> tuple[str, ...]:
    """`p%40ss` may have been escaped for a URL, or typed just as the camera has it."""
    if password is None:
        return ()
    if _ESCAPED.fullmatch(password) and unquote(password) != password:
        return unquote(password), password
    return (password,)
