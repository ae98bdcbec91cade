"""`discover`."""

import re
import sys
from dataclasses import asdict
from getpass import getpass
from json import dumps
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from visaged.cli.options import Json
from visaged.cli.output import print_json, print_result, printable, remarks, results
from visaged.errors import SettingsError, SourceError

if TYPE_CHECKING:
    from visaged.discovery.channels import Channel
    from visaged.settings.root import Settings


def discover(
    settings: "Settings",
    addresses: Annotated[
        list[str] | None, Argument(metavar="[HOST[:PORT]]...", help="Cameras to ask for their streams.")
    ] = None,
    username: Annotated[
        str, Option(help="Logs in. The password is asked for, or is the first line of standard input.")
    ] = "",
    every: Annotated[
        bool, Option("--all", help="Send the login to every device that answers the search.")
    ] = False,
    seconds: Annotated[float, Option(min=0.5, max=60, help="How long to search.")] = 3,
    json: Json = False,
) -> None:
    """Search the network for ONVIF cameras, or print the settings of those that are named."""
    from visaged.discovery.channels import find_channels
    from visaged.discovery.devices import find_devices
    from visaged.processes.child import start_logging

    if username and not (addresses or every):
        raise SettingsError("name the camera that the login is for, or give --all to send it to every device")
    if not addresses:
        if not (devices := find_devices(seconds)):
            remarks.print("No camera answered. Turn ONVIF on, or name one: visaged discover HOST[:PORT]")
            raise Exit(1)
        if not every:
            for device in devices:
                print_result(json, asdict(device), f"{device.address}  {device.name}  {device.model}".strip())
            remarks.print("For a camera's streams, run: visaged discover ADDRESS --username NAME")
            return
        addresses = [device.address for device in devices]
    start_logging()  # or the ONVIF library would set up a noisier log
    password, failed = _password() if username else "", False
    for address in addresses:
        try:
            for channel in find_channels(address, username, password):
                _print_channel(address, channel, username, password, json)
        except SourceError as error:
            remarks.print(printable(str(error)), style="red")
            failed = True
    if failed:
        raise Exit(1)


def _password() -> str:
    return getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")


def _print_channel(address: str, channel: "Channel", username: str, password: str, json: bool) -> None:
    streams = {"url": channel.main} | ({"substream": channel.substream} if channel.substream else {})
    # Some cameras put the password in the path.
    in_path = rf"(?<==){re.escape(password)}(?![^_&/;])" if password else "(?!)"
    urls = {key: re.sub(in_path, "PASSWORD", stream.url) for key, stream in streams.items()}
    if json:
        sizes = {f"{key}_size": [stream.width, stream.height] for key, stream in streams.items()}
        print_json({"address": address, "name": channel.name, "substream": None} | urls | sizes)
        return
    lines = [f"# {address}: {' '.join(channel.name.split())}", "[[cameras]]"]
    lines += [f"{key} = {dumps(urls[key])}  # {each.width}x{each.height}" for key, each in streams.items()]
    if username:
        lines += [f"username = {dumps(username, ensure_ascii=False)}", '#password_file = "camera.password"']
    results.print(printable("\n".join(lines)) + "\n")
