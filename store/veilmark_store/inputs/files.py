"""One input file, pinned at a version."""

from dataclasses import dataclass, field

from veilmark_store.inputs.partitions import Partitions, partition_values


@dataclass(frozen=True, order=True)
class InputFile:
    location: str
    size: int
    version: str
    # A task may read only one of several equal runs of a Parquet file's rows. It is the same file all the same.
    part: int = field(default=0, compare=False)
    parts: int = field(default=1, compare=False)
    # Set for a file of a table: what the table's log gives for columns that the file itself may lack.
    logged: Partitions | None = field(default=None, compare=False)

    @property
    def is_named_parquet(self) -> bool:
        return self.location.lower().endswith((".parquet", ".parq", ".pq"))

    @property
    def partitions(self) -> Partitions:
        """Values that hold for all of the file's rows, by lower-case column name."""
        return partition_values(self.location) if self.logged is None else self.logged
