"""Who a token or a session belongs to.

A session is a row in the catalogue, so that all replicas see it. The row holds only a hash of the cookie and
its token, so a copy of the catalogue gives neither away.
"""

import hmac
import time
from secrets import token_hex

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from foveola.gateway.catalogue.tables import SessionRow, TokenRow
from foveola.gateway.catalogue.tokens import SETTING_NAME, Caller, Role, digest, find_caller
from foveola.gateway.hub import Hub

COOKIE = "foveola_session"
LIFE_S = 10 * 3600  # a working day


def identify(hub: Hub, secret: str) -> Caller | None:
    return _holder(hub, digest(secret)) if secret else None


def begin(hub: Hub, secret: str) -> str:
    """The cookie's value, for a token that is valid."""
    with hub.catalogue.write() as tx:
        token_id = tx.scalar(select(TokenRow.id).filter_by(digest=digest(secret))) or SETTING_NAME
        cookie = f"{token_id}.{token_hex(32)}"
        tx.execute(delete(SessionRow).where(SessionRow.ends <= time.time()))
        tx.add(SessionRow(digest=_name(digest(secret), cookie), ends=time.time() + LIFE_S))
    return cookie


def resume(hub: Hub, cookie: str) -> Caller | None:
    if not cookie:
        return None
    with hub.catalogue.read() as tx:
        token_digest = _digest_for(hub, tx, cookie)
        row = tx.get(SessionRow, _name(token_digest, cookie))
    return _holder(hub, token_digest) if row and row.ends > time.time() else None


def end(hub: Hub, cookie: str) -> None:
    with hub.catalogue.write() as tx:
        tx.execute(delete(SessionRow).filter_by(digest=_name(_digest_for(hub, tx, cookie), cookie)))


def _holder(hub: Hub, token_digest: str) -> Caller | None:
    if hmac.compare_digest(token_digest, _configured_digest(hub)):
        return Caller(SETTING_NAME, Role.ADMIN)
    with hub.catalogue.read() as tx:
        return find_caller(tx, token_digest)


def _digest_for(hub: Hub, tx: Session, cookie: str) -> str:
    token = tx.get(TokenRow, cookie.partition(".")[0])
    return token.digest if token else _configured_digest(hub)


def _configured_digest(hub: Hub) -> str:
    token = hub.settings.api_token
    return digest(token.get_secret_value().strip()) if token else ""


def _name(token_digest: str, cookie: str) -> str:
    """With the token's hash in it, so that changing the configured token ends its sessions."""
    return hmac.digest(token_digest.encode(), cookie.encode(), "sha256").hex()
