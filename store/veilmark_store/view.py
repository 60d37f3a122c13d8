"""A copy of results and spending in Redis, for quick reads. The store is the truth, and refills whatever is lost.

veilmark:results:NAME:PERIOD:REVISION:STATISTIC:TIER   hash: rows (JSON), sha256 (of the Parquet file they came from)
veilmark:spent:DATASET                                 hash: ε spent, by release
veilmark:budget:DATASET                                hash: budget, spent, remaining, guarantee
"""

import json
import threading
from contextlib import suppress
from datetime import timedelta
from typing import Any, cast

import redis

from veilmark_store.ledger import Account
from veilmark_store.published import Published

MAX_ROWS = 200_000
_SMALL_BYTES = 2**20
_BATCH_ROWS = 2000
_KEPT_FOR = timedelta(days=400)


class View:
    def __init__(self, connection: redis.Redis) -> None:
        self._redis = connection
        self._refilling = threading.Lock()

    def copy_results(self, published: Published) -> None:
        for name in published.table_names:
            for path in published.table_paths(name):
                self._copy_table(published, path)

    def refill(self, published: Published, path: str, rows: int) -> None:
        """Copy one tier of a table that a reader has asked for, unless another reader is making a copy."""
        if rows <= MAX_ROWS and self._refilling.acquire(blocking=False):
            try:
                self._copy_table(published, path)
            finally:
                self._refilling.release()

    def _copy_table(self, published: Published, path: str) -> None:
        """Copy one tier of a table, unless Redis has it or it has too many rows."""
        key, sha256 = _key(published, path), published.manifest.files[path]
        with suppress(redis.RedisError):
            if self._redis.hget(key, "sha256") == sha256.encode():
                return
            if (file := published.parquet(path)).metadata.num_rows <= MAX_ROWS:
                batches = file.iter_batches(_BATCH_ROWS, use_threads=False)
                rows = b"[%b]" % b", ".join(json.dumps(batch.to_pylist())[1:-1].encode() for batch in batches)
                with self._redis.pipeline() as pipeline:
                    pipeline.hset(key, mapping={"sha256": sha256, "rows": rows})
                    pipeline.expire(key, _KEPT_FOR)
                    pipeline.execute()

    def copy_spending(self, account: Account) -> None:
        self.copy_summary(account.summary())

    def copy_summary(self, summary: dict[str, Any]) -> None:
        totals = {key: summary[key] for key in ("budget", "spent", "remaining", "guarantee")}
        with suppress(redis.RedisError), self._redis.pipeline() as pipeline:
            pipeline.hset(f"veilmark:budget:{summary['dataset']}", mapping=cast(Any, totals))
            if summary["releases"]:
                pipeline.hset(f"veilmark:spent:{summary['dataset']}", mapping=summary["releases"])
            pipeline.execute()

    def small_table(self, published: Published, path: str) -> bytes | None:
        """The rows of one tier of a table as a JSON list, if Redis has some and they take little memory."""
        with suppress(redis.RedisError):
            if self._redis.hstrlen(key := _key(published, path), "rows") <= _SMALL_BYTES:
                sha256, rows = cast(list[bytes], self._redis.hmget(key, ["sha256", "rows"]))
                # Another store may have used this Redis for a run of the same name.
                if rows and rows != b"[]" and sha256 == published.manifest.files[path].encode():
                    return rows
        return None


def _key(published: Published, path: str) -> str:
    tier, _, name = path.removesuffix(".parquet").partition("/")
    return ":".join(["veilmark:results", *str(published.run).split("/"), name, tier])
