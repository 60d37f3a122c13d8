"""Checking what a new customer's token is granted, and describing the tokens that exist."""

from collections.abc import Callable
from typing import Any

from veilmark_store.customer_tokens import CustomerTokens, Grant
from veilmark_store.errors import BadInput, NotFound
from veilmark_store.objects import Objects
from veilmark_store.published import Published
from veilmark_store.published_regions import PublishedRegions
from veilmark_store.records import now
from veilmark_store.runs.identity import check_names
from veilmark_store.spec.fields import amount, decimal_text


def checked_grant(
    objects: Objects, releases: list[str], tiers: list[str], regions: list[str], warn: Callable[[str], None]
) -> Grant:
    """Warns of what the latest published runs lack. That is no refusal, since a later run may have it."""
    check_names(*releases)
    if not all(region.strip() for region in regions):
        raise BadInput("--region is empty; leave it out for a token that reads every region")
    grant = Grant(
        releases=tuple(releases), tiers=tuple(amount(tier, "--epsilon") for tier in tiers), regions=tuple(regions)
    )
    for release in releases:
        try:
            published = Published.find(objects, release)
        except NotFound:
            warn(f"WARNING: no run of {release} is published in {objects.url}. The token works only in that store.")
            continue
        for tier in set(grant.tiers) - set(published.manifest.tiers):
            warn(f"WARNING: {published.run} has no tier {decimal_text(tier)}.")
        known = PublishedRegions(published)
        for region in regions:
            try:
                known.find(region)
            except NotFound as missing:
                warn(f"WARNING: {published.run}: {missing}.")
    return grant


def token_summaries(objects: Objects) -> list[dict[str, Any]]:
    tokens = CustomerTokens(objects)
    tokens.refresh()
    return [
        {
            "name": name,
            "status": "active" if change.sha256 else "revoked",
            **change.grant.model_dump(mode="json"),
            "since": change.at.isoformat(timespec="seconds"),
            "old_secret_ends": ends.isoformat(timespec="seconds")
            if (ends := change.earlier_secrets_end) > now()
            else None,
        }
        for name, change in sorted(tokens.latest().items())
    ]
