"""TLS that checks the server, against the system's authorities or the operator's own."""

import ssl
from pathlib import Path

from visaged.errors import SettingsError


def tls_context(
    ca_file: Path | None, cert_file: Path | None = None, key_file: Path | None = None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise SettingsError(f"ca_file: cannot use {ca_file}: {error.strerror}") from None
    try:
        if cert_file:
            context.load_cert_chain(cert_file, key_file, password="")  # None would prompt for one
    except OSError as error:
        raise SettingsError(f"cert_file: cannot use {cert_file} and its key: {error.strerror}") from None
    return context
