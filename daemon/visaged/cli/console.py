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
        bool, Option("--new-token", help="Replace the token, which ends every session and signed link.")
    ] = False,
    json: Json = False,
) -> None:
    """Print the link that signs in to the web console."""
    from visaged.evidence.links import link_key
    from visaged.web.access import ADDRESS_FILE, Token, sign_in_link

    token = Token(settings.data_dir)
    if new_token:
        token.revoke()
        link_key(settings.data_dir).revoke()
    try:
        address = (settings.runtime_dir / ADDRESS_FILE).read_text()
    except OSError:
        address = settings.http.address()
        remarks.print(f"No daemon was found on {settings.data_dir}. This will work once `visaged run` does.")
    if json:
        print_json({"link": sign_in_link(address, token), "url": address, "token": token.read()})
    else:
        print(token.read() if token_alone else sign_in_link(address, token))
