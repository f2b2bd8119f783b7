"""People signed in to the pages. A sign-in is a random token, stored hashed, that stands for a key but is not one."""

import secrets

from sqlalchemy import Connection, select

from app.history.calendar import now
from app.store.keys import hash_of
from app.store.service_tables import sign_ins

LIFETIME_HOURS = 12


def begin(connection: Connection, key_id: str) -> str:
    token, moment = secrets.token_urlsafe(32), now()
    connection.execute(sign_ins.delete().where(sign_ins.c.expires_at <= moment))
    expires_at = moment + LIFETIME_HOURS * 3_600_000_000
    connection.execute(sign_ins.insert().values(token_hash=hash_of(token), key_id=key_id, expires_at=expires_at))
    return token


def key_of(connection: Connection, token: str) -> str | None:
    """The id of the key that signed in, unless the sign-in has ended. Whether that key is still live is not checked."""
    live = (sign_ins.c.token_hash == hash_of(token)) & (sign_ins.c.expires_at > now())
    key_id: str | None = connection.scalar(select(sign_ins.c.key_id).where(live))
    return key_id


def end(connection: Connection, token: str) -> None:
    connection.execute(sign_ins.delete().where(sign_ins.c.token_hash == hash_of(token)))
