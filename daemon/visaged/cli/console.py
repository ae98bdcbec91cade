"""`console`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from visaged.cli.options import Json
from visaged.cli.output import print_json, remarks

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def console(
    settings: "Settings",
    token_alone: Annotated[bool, Option("--token", help="Print the token alone, for a program.")] = False,
    new_token: Annotated[
        bool, Option("--new-token", help="Replace the token, which ends its sessions and every signed link.")
    ] = False,
    json: Json = False,
) -> None:
    """Print the link that signs in to the web console."""
    from visaged.access.tokens import Tokens
    from visaged.evidence.links import link_key
    from visaged.web.access import running_address, sign_in_link

    token = Tokens(settings.data_dir).console
    if new_token:
        token.revoke()
        link_key(settings.data_dir).revoke()
    if (address := running_address(settings)) is None:
        address = settings.http.address()
        remarks.print(f"No daemon was found on {settings.data_dir}. This will work once `visaged run` does.")
    secret = token.read()
    if json:
        print_json({"link": sign_in_link(address, secret), "url": address, "token": secret})
    else:
        print(secret if token_alone else sign_in_link(address, secret))
