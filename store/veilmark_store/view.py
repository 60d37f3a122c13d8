"""A copy of results and spending in Redis, for quick reads. The store is the truth, and refills whatever is lost.

veilmark:results:NAME:PERIOD:REVISION:STATISTIC:TIER   hash: rows (JSON), sha256 (of the Parquet file they came from)
veilmark:spent:DATASET                                 hash: ε spent, by release
veilmark:budget:DATASET                                hash: budget, spent, remaining, guarantee
"""

import json
from contextlib import suppress
from datetime import timedelta
from fractions import Fraction
from typing import Any, cast

import redis

from veilmark_store.ledger import Account
from veilmark_store.published import Published

MAX_ROWS = 200_000
_KEPT_FOR = timedelta(days=400)


class View:
    def __init__(self, connection: redis.Redis) -> None:
        self._redis = connection

    def copy_results(self, published: Published) -> None:
        for name in published.table_names:
            for path in published.table_paths(name):
                if self._cached(published, path) is None and (table := published.table_at(path)).num_rows <= MAX_ROWS:
                    self._keep(published, path, table.to_pylist())

    def copy_spending(self, account: Account) -> None:
        self.copy_summary(account.summary())

    def copy_summary(self, summary: dict[str, Any]) -> None:
        totals = {key: summary[key] for key in ("budget", "spent", "remaining", "guarantee")}
        with suppress(redis.RedisError), self._redis.pipeline() as pipeline:
            pipeline.hset(f"veilmark:budget:{summary['dataset']}", mapping=cast(Any, totals))
            if summary["releases"]:
                pipeline.hset(f"veilmark:spent:{summary['dataset']}", mapping=summary["releases"])
            pipeline.execute()

    def rows(self, published: Published, name: str, epsilon: Fraction | None = None) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        for path in published.table_paths(name, epsilon):
            tier_rows = self._cached(published, path)
            if tier_rows is None:
                tier_rows = published.table_at(path).to_pylist()
                self._keep(published, path, tier_rows)
            rows += tier_rows
        return rows

    def _cached(self, published: Published, path: str) -> list[dict[str, Any]] | None:
        with suppress(redis.RedisError):
            sha256, rows = cast(list[bytes], self._redis.hmget(_key(published, path), ["sha256", "rows"]))
            # Another store may have used this Redis for a run of the same name.
            if rows and sha256 == published.manifest.files[path].encode():
                return cast(list[dict[str, Any]], json.loads(rows))
        return None

    def _keep(self, published: Published, path: str, rows: list[dict[str, Any]]) -> None:
        if len(rows) <= MAX_ROWS:
            with suppress(redis.RedisError), self._redis.pipeline() as pipeline:
                key = _key(published, path)
                pipeline.hset(key, mapping={"sha256": published.manifest.files[path], "rows": json.dumps(rows)})
                pipeline.expire(key, _KEPT_FOR)
                pipeline.execute()


def _key(published: Published, path: str) -> str:
    tier, _, name = path.removesuffix(".parquet").partition("/")
    return ":".join(["veilmark:results", *str(published.run).split("/"), name, tier])
