"""Named tokens."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from visaged.access.entries import concerns
from visaged.access.tokens import Role
from visaged.web.access import sign_in_link
from visaged.web.api.common import Daemon, StrictRequest

router = APIRouter(prefix="/tokens", tags=["access"])


class TokenRequest(StrictRequest):
    name: str
    role: Role = "viewer"


class TokenResponse(BaseModel):
    name: str
    role: Role
    added: float | None = Field(description="Unix seconds; null for the one that `visaged console` prints.")


class NewToken(TokenResponse):
    token: str
    link: str = Field(description="It signs a browser in.")


@router.get("")
def list_tokens(daemon: Daemon) -> list[TokenResponse]:
    return [TokenResponse.model_validate(token.as_record()) for token in daemon.tokens.all()]


@router.post("", status_code=201)
def add_token(daemon: Daemon, body: TokenRequest) -> NewToken:
    """As `visaged token add`. The secret is in this answer, and is never shown again."""
    token, secret = daemon.tokens.add(body.name, body.role)
    concerns(token.name, kind="token")
    link = sign_in_link(daemon.links.address, secret)
    return NewToken.model_validate(token.as_record() | {"token": secret, "link": link})


@router.delete("/{name}", status_code=204)
def revoke_token(daemon: Daemon, name: str) -> None:
    """Ends its sessions and event streams too. The one called `console` is replaced by a new one."""
    concerns(daemon.tokens.revoke(name).name, kind="token")
