"""What a token allows, and the two tokens that come from the environment."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from veilmark_store.customer_tokens import Grant
from veilmark_store.errors import BadInput
from veilmark_store.spec.fields import amount

TRIGGER_TOKEN, READ_TOKEN, READ_TIER = "VEILMARK_TRIGGER_TOKEN", "VEILMARK_READ_TOKEN", "VEILMARK_READ_TIER"


@dataclass(frozen=True)
class Caller:
    """What a token allows. Empty `tiers` or `regions` mean all of them."""

    may_trigger: bool
    tiers: tuple[Fraction, ...] = ()
    regions: tuple[str, ...] = ()
    customer: str | None = None  # the name of a customer's token, which reads only `releases`, and only in `store`
    releases: tuple[str, ...] = ()
    store: str | None = None

    @classmethod
    def of_customer(cls, name: str, grant: Grant, store: str) -> Self:
        return cls(False, grant.tiers, grant.regions, name, grant.releases, store)

    def may_read(self, release: str, store: str) -> bool:
        return self.customer is None or (release in self.releases and store == self.store)

    def may_read_tier(self, tier: Fraction) -> bool:
        return not self.tiers or tier in self.tiers


def token_in(environment: Mapping[str, str], name: str) -> str | None:
    """The token in an environment variable, stripped of the line end that a secret file often adds."""
    token = environment.get(name, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise BadInput(f"{name} must be printable ASCII, since it travels in a header")
    return token or None


class Tokens:
    def __init__(self, environment: Mapping[str, str]) -> None:
        trigger, read = token_in(environment, TRIGGER_TOKEN), token_in(environment, READ_TOKEN)
        typed = environment.get(READ_TIER, "").strip()
        if not (trigger or read):
            raise BadInput(f"the scheduler does not start without a token; set {TRIGGER_TOKEN} to a long random text")
        if trigger == read:
            raise BadInput(f"{READ_TOKEN} must differ from {TRIGGER_TOKEN}, or readers could start runs")
        if typed and not read:
            raise BadInput(f"{READ_TIER} holds {READ_TOKEN} to one tier, but that is not set")
        callers = {trigger: Caller(True), read: Caller(False, (amount(typed, READ_TIER),) if typed else ())}
        self._callers = [(_hashed(token), caller) for token, caller in callers.items() if token]

    def caller(self, token: str) -> Caller | None:
        """The caller with this token, if any.

        The time taken reveals neither the real tokens' bytes nor their lengths.
        """
        offered = _hashed(token)
        matches = [caller for known, caller in self._callers if hmac.compare_digest(known, offered)]
        return matches[0] if matches else None


def _hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
