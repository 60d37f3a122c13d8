"""Remembers every number that a reader could have seen, and notices if one changes."""

import io
import json
import threading
from contextlib import suppress

import httpx
import pyarrow.parquet as pq
import redis


class Witness:
    """A table is the same thing whether it is seen over HTTP, in Redis or in `releases/`."""

    def __init__(self, objects, connection, http):
        self._objects, self._redis, self._http = objects, connection, http
        self._seen, self._lock = {}, threading.Lock()
        self.changes, self.places = [], set()

    def look(self, run):
        with suppress(httpx.TransportError):
            self._look_over_http(run)
        self.look_behind_the_scheduler(run)

    def look_behind_the_scheduler(self, run):
        with suppress(redis.RedisError):
            self._look_in_redis(run)
        self._look_in_store(run)

    def _look_over_http(self, run):
        path = f"/v1/releases/{run.release}/runs/{run.period}"
        for statistic in self._http.get(path).json().get("statistics", []):
            rows = self._http.get(f"{path}/results/{statistic}").json().get("rows", [])
            for tier in {row["epsilon"] for row in rows}:
                self._note("http", run, f"{tier:g}/{statistic}", [row for row in rows if row["epsilon"] == tier])

    def _look_in_redis(self, run):
        for key in self._redis.keys(f"veilmark:results:{run.release}:{run.period}:{run.revision}:*"):
            if rows := self._redis.hget(key, "rows"):
                *_, statistic, tier = key.split(":")
                self._note("redis", run, f"{tier}/{statistic}", json.loads(rows))

    def _look_in_store(self, run):
        for key in self._objects.keys(run.published):
            name, data = key.removeprefix(f"{run.published}/"), self._objects.read(key)
            if name.endswith(".parquet"):
                name, data = name.removesuffix(".parquet"), pq.read_table(io.BytesIO(data)).to_pylist()
            self._note("store", run, name, data)

    def _note(self, place, run, name, content):
        with self._lock:
            self.places.add((run, place))
            first_place, first = self._seen.setdefault((run, name), (place, content))
            if content != first:
                self.changes.append(f"{run}/{name} in {place} differs from what was first seen in {first_place}")
