"""What the benchmark asks of every peer."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

FILE_SIZE = 120 << 20
KEY = "id"
CLUSTER_BY = ("zone", "distance")
ZONES = 2_000
# Both columns are uniform, and each range holds 3.16% of its values, so the box holds 0.1% of the rows.
BOX = "zone between 1000 and 1062 and distance between 40.0 and 43.17"
# The key of the middle row, whatever the number of rows.
ONE_KEY = "7a3c9e51-04bd-4f62-8a17-c5d2e9b06f38"
SCHEMA = (
    "id string, created timestamp, updated timestamp, customer long, zone int, passengers int, distance double, "
    "tip double, fare decimal(18,2), status string, city string, note string"
)


@dataclass(frozen=True)
class Job:
    """One row of a report, or a step towards the table that another job starts from."""

    name: str
    title: str
    verb: Literal["load", "upsert", "compact", "cluster", "scan", "get"]
    start: "Job | None" = None  # the job whose result it starts from
    source: str = ""  # a file in the data folder
    where: str = ""
    merge_on_read: bool = False
    indexed: bool = False  # keys will be looked up in the table, so a peer may keep an index of them
    partition: str = ""
    curve: Literal["hilbert", "z-order"] = "hilbert"
    file_size: int = FILE_SIZE

    @property
    def writes(self) -> bool:
        return self.verb not in ("scan", "get")

    @property
    def load(self) -> "Job":
        """Returns the job that made the table."""
        return self.start.load if self.start else self


@dataclass(frozen=True)
class Task:
    """A job, and the folders that it runs in."""

    job: Job
    table: Path
    data: Path

    @property
    def source(self) -> Path:
        return self.data / self.job.source

    @property
    def query(self) -> "Task":
        """Returns the query whose rows show whether the task was done right."""
        return replace(self, job=replace(SCAN, start=self.job)) if self.job.writes else self


LOAD = Job("load", "load from Parquet", "load", source="rows.parquet")
KEYED = replace(LOAD, name="load-keyed", indexed=True)
LOGGING = replace(KEYED, name="load-mor", merge_on_read=True)
UPSERT = Job("cow-random", "upsert 1% random keys, copy-on-write", "upsert", KEYED, "random.parquet")
LOG = Job("mor-random", "upsert 1% random keys, merge-on-read", "upsert", LOGGING, "random.parquet")
CLUSTER = Job("cluster", "cluster on two columns", "cluster", LOAD)
SCAN = Job("scan", "full scan to Arrow", "scan", LOAD)

JOBS = {
    job.name: job
    for job in (
        LOAD,
        Job("load-csv", "load from CSV", "load", source="rows.csv"),
        LOG,
        Job("mor-few", "upsert 1,000 random keys, merge-on-read", "upsert", LOGGING, "few.parquet"),
        UPSERT,
        Job("cow-whole", "the same, with every column changed", "upsert", KEYED, "whole.parquet"),
        Job("cow-recent", "upsert 1% recent keys, copy-on-write", "upsert", KEYED, "recent.parquet"),
        CLUSTER,
        Job("filter", "0.1% filter after clustering", "scan", CLUSTER, where=BOX),
        Job("get", "one key", "get", KEYED, where=f"{KEY} = '{ONE_KEY}'"),
        SCAN,
        Job("scan-logs", "the same, with 1% in logs", "scan", LOG),
    )
}
