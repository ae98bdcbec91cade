"""`token add`, `token list` and `token revoke`."""

from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from visaged.access.entries import concerns
from visaged.cli.options import Json
from visaged.cli.output import print_json, print_result, printable, remarks

if TYPE_CHECKING:
    from visaged.settings.root import Settings


class RoleChoice(StrEnum):
    viewer = "viewer"
    admin = "admin"


TokenName = Annotated[str, Argument(metavar="NAME", help="What the audit log calls it, such as Reception.")]


def token_add(
    settings: "Settings",
    token_name: TokenName,
    role: Annotated[RoleChoice, Option(help="A viewer looks, and changes nothing.")] = RoleChoice.viewer,
    json: Json = False,
) -> None:
    """Make a token, and print it this once."""
    from visaged.access.tokens import Tokens
    from visaged.web.access import running_address, sign_in_link

    token, secret = Tokens(settings.data_dir).add(token_name, role.value)
    concerns(token.name, kind="token")
    link = sign_in_link(running_address(settings) or settings.http.address(), secret)
    if json:
        print_json({"token": secret, **token.as_record(), "link": link})
    else:
        print(secret)
        remarks.print(f"That is {token.name}'s token, as {role}. It is never shown again.")
        remarks.print(f"In a browser, this link signs in with it: {link}")


def token_list(settings: "Settings", json: Json = False) -> None:
    """List the tokens' names and roles."""
    from visaged.access.tokens import Tokens

    for token in Tokens(settings.data_dir).all():
        added = f"{datetime.fromtimestamp(token.added):%F}" if token.added else ""
        print_result(json, token.as_record(), f"{added:10}  {token.role:6}  {token.name}")


def token_revoke(settings: "Settings", token_name: TokenName, json: Json = False) -> None:
    """Shut a token out at once, with its sessions."""
    from visaged.access.tokens import Tokens

    token = Tokens(settings.data_dir).revoke(printable(token_name))
    concerns(token.name, kind="token")
    print_result(json, token.as_record(), f"Revoked the token of {token.name}.")
