"""TLS to a camera, whose certificate is checked before anything is sent.

Python does the TLS, because FFmpeg cannot pin a certificate that has expired or names another host, as a
camera's often does.
"""

import select
import socket
import ssl
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from visaged.errors import SourceError
from visaged.plugins import OPEN_TIMEOUT, SourceContext
from visaged.settings.section import Location, Section

_CONNECT_TIMEOUT = 6.0  # seconds, and again for the handshake
_DEFAULT_PORTS = {"http": 80, "https": 443, "rtsp": 554, "rtsps": 322, "rtmp": 1935, "rtmps": 443}


class TlsOptions(Section):
    ca_file: Location | None = None  # without it, the first certificate seen is trusted


def connect(url: str, options: TlsOptions, context: SourceContext) -> socket.socket:
    """A connection to the URL's server, over TLS if its scheme says so."""
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme]
    tls = _tls_context(options.ca_file) if parts.scheme.endswith("s") else None
    try:
        connection = socket.create_connection((host, port), _CONNECT_TIMEOUT)
    except UnicodeError:  # how Python refuses a name such as a..b
        raise SourceError("the address is malformed") from None
    if tls is None:
        return connection
    try:
        secured = tls.wrap_socket(connection, server_hostname=host)
    except ssl.SSLCertVerificationError as error:
        raise SourceError(f"its certificate fails the check by ca_file: {error.verify_message}") from None
    except (ssl.SSLError, TimeoutError) as error:
        reason = getattr(error, "reason", "no answer")
        raise SourceError(f"TLS failed ({reason}): check the scheme and the port") from None
    try:
        if options.ca_file is None:
            context.trust(f"{host}_{port}", secured.getpeercert(binary_form=True) or b"")
    except BaseException:
        secured.close()
        raise
    return secured


def plain_url(options: TlsOptions, context: SourceContext) -> str:
    """The URL for FFmpeg. For TLS, it leads through a tunnel on loopback that takes one connection."""
    parts = urlsplit(context.url)
    if not parts.scheme.endswith("s"):
        return context.url
    camera = context.cleanup.enter_context(connect(context.url, options, context))
    listener = context.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(OPEN_TIMEOUT)
    tunnel = threading.Thread(target=_tunnel, args=(listener, camera), name="TLS tunnel", daemon=True)
    tunnel.start()
    context.cleanup.callback(tunnel.join, 1)  # so that it can pass on FFmpeg's TEARDOWN
    login, at, _ = parts.netloc.rpartition("@")
    path = context.url.removeprefix(f"{parts.scheme}://{parts.netloc}")
    return f"{parts.scheme[:-1]}://{login}{at}127.0.0.1:{listener.getsockname()[1]}{path}"


def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.set_ciphers("DEFAULT:@SECLEVEL=1")  # Python's own list leaves out all that older cameras offer
    if ca_file is None:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return tls
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        tls.load_verify_locations(ca_file)
    except OSError as error:
        raise SourceError(f"ca_file: cannot use {ca_file}: {error.strerror}") from None
    return tls


def _tunnel(listener: socket.socket, camera: socket.socket) -> None:
    """One thread serves both ways, since a TLS socket is not thread-safe."""
    with suppress(OSError, ValueError), listener.accept()[0] as ffmpeg:  # ValueError: a closed socket
        listener.close()
        ready = select.poll()
        ways = {camera.fileno(): (camera, ffmpeg), ffmpeg.fileno(): (ffmpeg, camera)}
        for descriptor in ways:
            ready.register(descriptor, select.POLLIN)
        while True:
            for descriptor, _ in ready.poll():
                source, sink = ways[descriptor]
                source.setblocking(False)  # what came may be half a TLS record
                sink.settimeout(OPEN_TIMEOUT)
                with suppress(ssl.SSLWantReadError):
                    if not (data := source.recv(1 << 16)):
                        return
                    sink.sendall(data)
