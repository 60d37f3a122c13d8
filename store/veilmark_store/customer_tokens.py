"""Customers' named tokens: a chain of changes under `private/tokens/`, which holds each secret's hash alone."""

import re
import secrets
from collections.abc import Callable
from datetime import datetime, timedelta

from pydantic import BaseModel, ConfigDict

from veilmark_store.errors import BadInput, Conflict, NotFound
from veilmark_store.ledger.chain import Chain, Link
from veilmark_store.objects import Objects
from veilmark_store.records import digest, now
from veilmark_store.spec.fields import NAME_RULE, Exact, is_name

SECRET = re.compile(r"vm_[0-9a-f]{48}")  # 192 random bits, so a plain hash cannot be searched


class Grant(BaseModel):
    """What a token may read. Empty `tiers` or `regions` mean all of them."""

    model_config = ConfigDict(frozen=True)

    releases: tuple[str, ...]
    tiers: tuple[Exact, ...] = ()
    regions: tuple[str, ...] = ()  # names, or codes that each run's own map places


class TokenChange(Link):
    """A token is added, rotated or revoked."""

    name: str
    grant: Grant
    sha256: str | None  # of the new secret; None revokes the token
    earlier_secrets_end: datetime


class CustomerTokens:
    """Not safe to share between threads."""

    def __init__(self, objects: Objects) -> None:
        self._chain = Chain(objects, "private/tokens", TokenChange)

    def refresh(self) -> None:
        self._chain.refresh()

    def latest(self) -> dict[str, TokenChange]:
        """Each token's last change, by name."""
        return {change.name: change for change in self._chain.links}

    def holder_of(self, secret: str) -> TokenChange | None:
        """The latest change of the token that has this secret, or None if the secret is unknown or has expired."""
        sha256, changes = digest(secret.encode()), self._chain.links
        issued = next((change for change in changes if change.sha256 == sha256), None)
        if issued is None:
            return None
        later = [change for change in changes[issued.number :] if change.name == issued.name]
        # A revocation is not compared with the clock, which may run behind the one that wrote it.
        if any(each.earlier_secrets_end <= max(each.at, now()) for each in later):
            return None
        return later[-1] if later else issued

    def add(self, name: str, grant: Grant) -> str:
        """Return the new token's secret, which cannot be had again."""
        if not is_name(name):
            raise BadInput(f"{name[:100]!r} cannot name a token: {NAME_RULE}")

        def if_free() -> Grant:
            if (known := self.latest().get(name)) and known.sha256:
                raise Conflict(f"there is a token {name} already; rotate it, or revoke it and add it again")
            return grant

        return self._issue(name, if_free, timedelta(0))

    def rotate(self, name: str, overlap: timedelta) -> str:
        """Return a new secret. The earlier ones work for at most `overlap` more."""
        return self._issue(name, lambda: self._live_grant(name), overlap)

    def revoke(self, name: str) -> None:
        self._append(name, lambda: self._live_grant(name), None, timedelta(0))

    def _live_grant(self, name: str) -> Grant:
        known = self.latest().get(name)
        if known is None or known.sha256 is None:
            raise NotFound(f"the token {name} is revoked" if known else f"the store has no token {name[:100]!r}")
        return known.grant

    def _issue(self, name: str, grant: Callable[[], Grant], overlap: timedelta) -> str:
        secret = f"vm_{secrets.token_hex(24)}"
        self._append(name, grant, digest(secret.encode()), overlap)
        return secret

    def _append(self, name: str, grant: Callable[[], Grant], sha256: str | None, overlap: timedelta) -> None:
        """Record a change to a token. `grant` is called on the current chain, and again if another writer wins."""
        at = now()
        self._chain.extend(
            lambda: TokenChange(name=name, grant=grant(), sha256=sha256, at=at, earlier_secrets_end=at + overlap)
        )
