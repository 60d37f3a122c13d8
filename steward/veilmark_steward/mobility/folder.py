"""The steward's folder, and the two things that keep a refit on the ledger: a new release name and the same store."""

import hashlib
import json
import os
import secrets
import tempfile
from itertools import count
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from veilmark_steward.mobility.classification import Classification
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice
from veilmark_steward.mobility.spec import TRANSITIONS, Draft
from veilmark_store.errors import BadInput
from veilmark_store.inputs.listing import covers
from veilmark_store.locations import is_remote, resolve
from veilmark_store.pinning import DEFAULT_STORE
from veilmark_store.spec.load import load_spec
from veilmark_store.spec.release import Release

SPEC, TABLE1, CLASSIFICATION, RECORD = "spec.toml", "table1.csv", "classification", "fit.json"
FORMAT = 1
# In the order of writing. The record claims the folder, and the spec shows that it is complete.
CONTENTS = (RECORD, TRANSITIONS, CLASSIFICATION, TABLE1, SPEC)


class Folder:
    def __init__(self, options: Options) -> None:
        if is_remote(str(options.out).replace(":/", "://")):
            raise BadInput("--out must be a folder on this machine.")
        self._options = options
        self.path = Path(resolve(options.out))
        self.spec = self.path / SPEC
        if self.path.exists() and not self.path.is_dir():
            raise BadInput(f"--out {options.out} is a file; name a folder.")
        data = resolve(options.data)
        inside = any(Path(data).is_relative_to(self.path / name) for name in CONTENTS)
        if inside or covers(data, [f"{self.path}/{name}" for name in (TABLE1, f"{TRANSITIONS}/year=0/a.parquet")]):
            raise BadInput(f"--out {options.out} overlaps the panel's own files. Name a folder apart from them.")
        self._record = self._read_record()

    def previous_spec(self) -> Release | None:
        """The last fit's spec, with the steward's edits."""
        previous = load_spec(self.spec) if self.spec.exists() else None
        if previous and previous.dataset.name != self._options.dataset:
            raise BadInput(
                f"{self.path} holds a fit of the dataset {previous.dataset.name!r}, and a refit is charged to the same "
                "one. Give that name, or another --out if these are other workers."
            )
        return previous

    def store(self, previous: Release | None) -> str:
        """Where a run of this folder's spec is charged."""
        pinned = self._options.store or (previous and previous.dataset.store)
        beside = self.path / DEFAULT_STORE
        return resolve(pinned or (beside if os.path.lexists(beside) else self._options.default_store or beside))

    def write(
        self, draft: Draft, transitions: pa.Table, classification: Classification, table1: pd.DataFrame, notice: Notice
    ) -> str:
        """Replace the folder's fit, and return the release's name."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path, prefix=".fit-") as temporary:
                new = Path(temporary)
                digest = _write_transitions(transitions, new / TRANSITIONS, draft.settings())
                # The name is published, so it is drawn at random: a hash of the rows would let a guess be tested.
                name = f"{self._options.dataset[:70]}-{secrets.token_hex(4)}"
                name = self._record["release"] if self._record.get("digest") == digest else name
                classification.write(new / CLASSIFICATION)
                table1.to_csv(new / TABLE1, float_format="%.6f")
                (new / SPEC).write_text(draft.text(name), encoding="utf-8")
                (new / RECORD).write_text(json.dumps({"format": FORMAT, "release": name, "digest": digest}) + "\n")
                self._swap_in(new, notice)
        except OSError as error:
            raise BadInput(f"Cannot write to {error.filename or self.path}: {error.strerror}.") from None
        return name

    def _read_record(self) -> dict[str, str]:
        try:
            record = json.loads((self.path / RECORD).read_bytes())
            if record["format"] > FORMAT:
                raise BadInput(f"{self.path} was written by a newer Veilmark.")
            return {"release": record["release"], "digest": record["digest"]}
        except BadInput:
            raise
        except (OSError, ValueError, LookupError, TypeError):
            for name in (name for name in CONTENTS if (self.path / name).exists()):
                raise BadInput(f"{self.path / name} is in the way. Move it, or name another --out.") from None
            return {}

    def _swap_in(self, new: Path, notice: Notice) -> None:
        if self.spec.exists() and self.spec.read_bytes() != (new / SPEC).read_bytes():
            kept = next(path for number in count(1) if not (path := self.path / f"{SPEC}.{number}.bak").exists())
            self.spec.rename(kept)
            notice(f"The spec has changed. The one before is kept as {kept}.")
        self.spec.unlink(missing_ok=True)
        for name in CONTENTS:
            if (self.path / name).is_dir():
                (self.path / name).rename(new / f"old-{name}")
            (new / name).replace(self.path / name)


def _write_transitions(transitions: pa.Table, folder: Path, settings: str) -> str:
    """Write a partition per year, and return a digest of the rows and the settings."""
    digest = hashlib.sha256(settings.encode())
    for year in sorted(pc.unique(transitions["year"]).to_pylist()):
        partition = folder / f"year={year}"
        partition.mkdir(parents=True)
        rows = transitions.filter(pc.equal(transitions["year"], year))  # an expression would use Arrow's threads
        pq.write_table(rows.drop_columns("year"), partition / "part-0.parquet")
        text = pa.BufferOutputStream()
        csv.write_csv(rows, text)  # Parquet's bytes change with the library's version
        digest.update(text.getvalue())
    return digest.hexdigest()
