"""The steward's folder, and the two things that keep a refit on the ledger: a new release name and the same store."""

import fcntl
import hashlib
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from veilmark_steward.mobility.classification import Classification
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice
from veilmark_steward.mobility.spec import CLASSES, FLOWS, JOB_YEARS, TRANSITIONS, Draft
from veilmark_steward.mobility.terms import LastFit
from veilmark_store.errors import BadInput
from veilmark_store.inputs.listing import covers
from veilmark_store.locations import is_remote, resolve
from veilmark_store.pinning import DEFAULT_STORE
from veilmark_store.spec.auto import cap_setting
from veilmark_store.spec.load import load_spec
from veilmark_store.spec.statistic import DEFAULT_MAX_WEIGHT

SPEC, TABLE1, CLASSIFICATION, RECORD = "spec.toml", "table1.csv", "classification", "fit.json"
CLASSES_SPEC, FLOWS_SPEC = f"{CLASSES}.toml", f"{FLOWS}.toml"
FORMAT = 1
# In the order of writing, after the record, which claims them. The spec shows that the folder is complete.
CONTENTS = (TRANSITIONS, JOB_YEARS, CLASSIFICATION, TABLE1, FLOWS, FLOWS_SPEC, SPEC)
_STAGING = ".veilmark-staging-"
_FIRST_CONTENTS = [TRANSITIONS, CLASSIFICATION, TABLE1, SPEC]  # of a record that lists none


class Folder:
    def __init__(self, options: Options) -> None:
        if is_remote(str(options.out).replace(":/", "://")):
            raise BadInput("--out must be a folder on this machine.")
        self._options = options
        self.path = Path(resolve(options.out))
        self.spec = self.path / SPEC
        if self.path.exists() and not self.path.is_dir():
            raise BadInput(f"--out {options.out} is a file; name a folder.")
        data, names = resolve(options.data), (RECORD, CLASSES, CLASSES_SPEC, *CONTENTS)
        inside = any(Path(each).is_relative_to(self.path / name) for name in names for each in self._inputs())
        if inside or covers(data, [f"{self.path}/{name}" for name in (TABLE1, f"{TRANSITIONS}/year=0/a.parquet")]):
            raise BadInput(f"--out {options.out} overlaps the panel's own files. Name a folder apart from them.")
        self._record = self._read_record()
        for name in set(self._wanted()) - set(self._record["contents"]):
            if (self.path / name).exists():
                raise BadInput(f"{self.path / name} is in the way. Move it, or name another --out.")

    def last_fit(self) -> LastFit | None:
        if not self.spec.exists():
            return None
        spec = load_spec(self.spec)
        if spec.dataset.name != self._options.dataset:
            raise BadInput(
                f"{self.path} holds a fit of the dataset {spec.dataset.name!r}, and a refit is charged to the same "
                "one. Give that name, or another --out if these are other workers."
            )
        record = self._record
        return LastFit(
            spec, Decimal(record.get("classes_epsilon", 0)), record.get("default_weight", DEFAULT_MAX_WEIGHT)
        )

    def store(self, last: LastFit | None) -> str:
        """Where a run of this folder's spec is charged."""
        pinned = self._options.store or (last and last.spec.dataset.store) or self._record.get("store")
        beside = self.path / DEFAULT_STORE
        return resolve(pinned or (beside if os.path.lexists(beside) else self._options.default_store or beside))

    @contextmanager
    def classes(self, draft: Draft, notice: Notice) -> Iterator[str]:
        """Yield the name of the release that buys the classes, and then write it, unless the caller raises.

        The name is recorded before any charge, so the same command resumes that run and never pays for another.
        """
        with self._staging() as new:
            entry = self._stage(draft, new, CLASSES_SPEC, self._record.get(CLASSES, {}), f"-{CLASSES}")
            yield entry["release"]
            self._swap_in(new, (CLASSES, CLASSES_SPEC), {CLASSES: entry, "store": draft.terms.store}, notice)

    def write(
        self, main: Draft, flows: Draft | None, fit: tuple[Classification, pd.DataFrame] | None, notice: Notice
    ) -> str:
        """Replace the folder's fit, and return the release's name."""
        with self._staging() as new:
            changes: dict[str, Any] = dict(self._stage(main, new, SPEC, self._record, ""))
            if flows:
                changes[FLOWS] = self._stage(flows, new, FLOWS_SPEC, self._record.get(FLOWS, {}), f"-{FLOWS}")
            if fit:
                fit[0].write(new / CLASSIFICATION)
                fit[1].to_csv(new / TABLE1, float_format="%.6f")
            is_default = main.terms.max_weight is None or self._options.histories
            changes["default_weight"] = cap_setting(main.check().statistics[0].max_weight) if is_default else None
            self._swap_in(new, CONTENTS, changes | {"classes_epsilon": str(main.terms.classes_epsilon)}, notice)
        return str(changes["release"])

    def _inputs(self) -> list[str]:
        return [resolve(path) for path in (self._options.data, self._options.employers) if path]

    def _wanted(self) -> list[str]:
        options = self._options
        names = [RECORD, SPEC, JOB_YEARS if options.histories or options.protects_employers else TRANSITIONS]
        if options.protects_employers:
            return names
        names += [CLASSIFICATION, TABLE1] + ([FLOWS, FLOWS_SPEC] if options.employers else [])
        return names + ([CLASSES, CLASSES_SPEC] if options.buys_classes else [])

    def _read_record(self) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads((self.path / RECORD).read_bytes())
            is_newer = record["format"] > FORMAT
        except (OSError, ValueError, LookupError, TypeError):
            return {"contents": []}
        if is_newer:
            raise BadInput(f"{self.path} was written by a newer Veilmark.")
        return record | {"contents": [RECORD, *record.get("contents", _FIRST_CONTENTS)]}

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with _swept(self.path), tempfile.TemporaryDirectory(dir=self.path, prefix=_STAGING) as temporary:
                yield Path(temporary)
        except OSError as error:
            raise BadInput(f"Cannot write to {error.filename or self.path}: {error.strerror}.") from None

    def _stage(self, draft: Draft, new: Path, spec: str, known: dict[str, Any], suffix: str) -> dict[str, str]:
        """Write a release's files. It keeps the name in `known` if its rows and its settings are the same."""
        digest = _write_rows(draft.rows, new / draft.path, draft.settings())
        # The name is published, so it is drawn at random: a hash of the rows would let a guess be tested.
        name = f"{self._options.dataset[: 70 - len(suffix)]}{suffix}-{secrets.token_hex(4)}"
        name = known["release"] if known.get("digest") == digest else name
        for path, text in {**draft.lists, spec: draft.text(name)}.items():
            (new / path).write_text(text, encoding="utf-8")
        return {"release": name, "digest": digest}

    def _swap_in(self, new: Path, names: tuple[str, ...], changes: dict[str, Any], notice: Notice) -> None:
        """Replace the folder's own files among `names` with those in `new`. A spec that changes is kept as a backup."""
        held = [name for name in names if name in self._record["contents"] and (self.path / name).exists()]
        written = [name for name in names if (new / name).exists()]
        for spec in (self.path / name for name in held if name.endswith(".toml")):
            if spec.name not in written or spec.read_bytes() != (new / spec.name).read_bytes():
                kept = next(path for number in count(1) if not (path := Path(f"{spec}.{number}.bak")).exists())
                spec.rename(kept)
                notice(f"The spec has changed. The one before is kept as {kept}.")
            spec.unlink(missing_ok=True)
        for name in (name for name in held if not name.endswith(".toml")):
            (self.path / name).rename(new / f"old-{name}")
        contents = sorted({*self._record["contents"]} - {*names} | {*written, RECORD})
        self._record = {**self._record, **changes, "format": FORMAT, "contents": contents}
        (new / RECORD).write_text(json.dumps(self._record) + "\n")
        for name in (RECORD, *written):
            (new / name).replace(self.path / name)


@contextmanager
def _swept(folder: Path) -> Iterator[None]:
    """Remove the rows that killed commands were staging in `folder`, unless another command is staging there now."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # the lock is held, or this file system has none
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for left in folder.glob(f"{_STAGING}*"):
                shutil.rmtree(left, ignore_errors=True)
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def _write_rows(tables: Iterable[pa.Table], folder: Path, settings: str) -> str:
    """Write a partition per year, and return a digest of the rows and the settings.

    The digest takes each year's rows as one CSV file, so it is the same however they were split into tables.
    """
    digest = hashlib.sha256(settings.encode())
    for year, (path, position) in sorted(_write_years(tables, folder).items()):
        with pq.ParquetFile(path, pre_buffer=False) as file:
            for group in range(file.num_row_groups):
                rows = file.read_row_group(group, use_threads=False)
                rows = rows.add_column(position, "year", pa.repeat(year, len(rows)))
                text = pa.BufferOutputStream()  # Parquet's bytes change with the library's version
                csv.write_csv(rows, text, csv.WriteOptions(include_header=group == 0))
                digest.update(text.getvalue())
    return digest.hexdigest()


def _write_years(tables: Iterable[pa.Table], folder: Path) -> dict[int, tuple[Path, int]]:
    """Return each year's file, and the position of the column of years, which the file leaves to its folder's name.

    If the tables have no row, one empty file is written, so that the spec still has an input.
    """
    files, writers, table = {}, {}, None
    with ExitStack() as stack:
        for table in tables:
            for year in pc.unique(table["year"]).to_pylist():
                # An expression would use Arrow's threads.
                rows = table.filter(pc.equal(table["year"], year)).drop_columns("year")
                if year not in files:
                    path = folder / f"year={year}" / "part-0.parquet"
                    path.parent.mkdir(parents=True)
                    files[year] = path, table.column_names.index("year")
                    writers[year] = stack.enter_context(pq.ParquetWriter(path, rows.schema))
                writers[year].write_table(rows)
    if table is not None and not files:
        folder.mkdir(parents=True)
        pq.write_table(table, folder / "part-0.parquet")
    return files
