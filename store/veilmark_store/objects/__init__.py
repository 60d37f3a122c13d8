"""The store: a folder or a bucket. The only atomic operation that it needs is create-if-absent."""

import secrets

from veilmark_store.errors import BadInput
from veilmark_store.locations import is_remote, resolve
from veilmark_store.objects.base import Objects
from veilmark_store.objects.disk import DiskObjects

__all__ = ["Objects", "open_objects", "probe"]


def open_objects(location: str) -> Objects:
    """The store at a path or URL. Opening it reads and writes nothing."""
    url = resolve(location)
    if not is_remote(url):
        return DiskObjects(url)
    from veilmark_store.objects.bucket import BucketObjects

    return BucketObjects(url)


def probe(objects: Objects) -> None:
    """Refuse a store on which two writers can both create one key: it could not keep a ledger."""
    folder = f"private/probes/{secrets.token_hex(8)}"
    key = f"{folder}/twice"
    objects.create(key, b"first")
    sound = not objects.create(key, b"second") and objects.get(key) == b"first"
    objects.sweep(folder)
    if not sound:
        raise BadInput(
            f"the store {objects.url} ignores create-if-absent, so it could charge or publish a run twice; "
            "use a folder, S3, GCS, Azure, or SeaweedFS 4.18 or later"
        )
