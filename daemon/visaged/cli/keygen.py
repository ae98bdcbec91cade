"""`keygen`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from visaged.cli.options import Json
from visaged.cli.output import print_json, remarks, results
from visaged.errors import InputError

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def keygen(
    settings: "Settings",
    names: Annotated[list[str] | None, Argument(help="One for each pair. Default: server client.")] = None,
    folder: Annotated[Path, Option(help="Where to write NAME.key and NAME.key_secret.")] = Path(),
    json: Json = False,
) -> None:
    """Make CURVE keys, which a ZeroMQ endpoint beyond loopback needs."""
    from visaged.client.curve import generate_keys

    for name in names or ("server", "client"):
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{name!r} cannot name a key: use letters, digits, - and _")
        files = generate_keys(folder.absolute(), name)
        if json:
            print_json({"name": name, "public": str(files.public), "secret": str(files.secret)})
        else:
            results.print(f"{name}: public key {files.public}, secret key {files.secret}")
    if not json:
        remarks.print(
            "Set events.server_key to the server's secret key, and events.client_keys to the clients' public "
            "keys. Each client needs its own secret key and the server's public key."
        )
