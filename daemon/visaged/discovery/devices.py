"""Asks the local networks which cameras are there, by WS-Discovery. No login is sent.

The WSDiscovery library drops any answer that strays from the standard, as many cameras' answers do.
"""

import socket
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import ifaddr

from visaged.errors import SourceError

DEFAULT_PORTS = {"http": 80, "https": 443}
MOST_DEVICES = 1000
_GROUP = "239.255.255.250", 3702
_ROUNDS = 3  # since a datagram may be lost
_PROBE = """<?xml version="1.0" encoding="UTF-8"?>
<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"
 xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing"
 xmlns:d="http://schemas.xmlsoap.org/ws/2005/04/discovery"
 xmlns:dn="http://www.onvif.org/ver10/network/wsdl">
<s:Header>
<a:Action>http://schemas.xmlsoap.org/ws/2005/04/discovery/Probe</a:Action>
<a:MessageID>{id}</a:MessageID>
<a:To>urn:schemas-xmlsoap-org:ws:2005:04:discovery</a:To>
</s:Header>
<s:Body><d:Probe><d:Types>dn:NetworkVideoTransmitter</d:Types></d:Probe></s:Body>
</s:Envelope>"""


@dataclass(frozen=True)
class Device:
    address: str  # of its ONVIF service, as SCHEME://HOST:PORT
    name: str
    model: str


def find_devices(seconds: float = 3) -> list[Device]:
    """Over IPv4, on every interface."""
    found: dict[str, Device] = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        for _ in range(_ROUNDS):
            _send_probes(udp)
            deadline = time.monotonic() + seconds / _ROUNDS
            while (left := deadline - time.monotonic()) > 0 and len(found) < MOST_DEVICES:
                udp.settimeout(left)
                with suppress(TimeoutError):
                    answer, (host, _port) = udp.recvfrom(65535)
                    if device := device_in(answer, host):
                        found[device.address] = device
    return sorted(
        found.values(), key=lambda each: (ip_address(urlsplit(each.address).hostname or ""), each.address)
    )


def device_in(answer: bytes, sender: str) -> Device | None:
    """The host is the sender's, whatever it claims: cameras often give an address that they once had."""
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        envelope = ElementTree.fromstring(answer.rstrip(b"\0"))
        scopes, types = (envelope.findtext(f".//{{*}}{tag}", "") for tag in ("Scopes", "Types"))
        urls = [urlsplit(each) for each in envelope.findtext(".//{*}XAddrs", "").split()]
        urls = [url for url in urls if url.scheme in ("http", "https")]
        # Printers and PCs answer any probe.
        if urls and ("onvif://" in scopes or "NetworkVideoTransmitter" in types):
            url = min(urls, key=lambda each: each.hostname != sender)
            port = url.port or DEFAULT_PORTS[url.scheme]
            return Device(
                f"{url.scheme}://{sender}:{port}", _scope(scopes, "name"), _scope(scopes, "hardware")
            )
    return None


def _scope(scopes: str, key: str) -> str:
    """Some cameras leave the spaces in a name unescaped."""
    value = scopes.partition(f"onvif://www.onvif.org/{key}/")[2].partition("onvif://")[0]
    return " ".join(unquote(value).split())[:100]


def _send_probes(udp: socket.socket) -> None:
    sent = False
    for own in {ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if isinstance(ip.ip, str)}:
        with suppress(OSError):  # the interface is down, or has no multicast
            udp.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(own))
            udp.sendto(_PROBE.format(id=uuid.uuid4().urn).encode(), _GROUP)
            sent = True
    if not sent:
        raise SourceError("no network here takes a search for cameras: give a camera's address instead")
