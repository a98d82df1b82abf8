"""Peers that are Python libraries. Each task gets a new process, which runs a module of the folder drivers."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version

from jobs import Job, Task
from process import Cost, checksum_of, pack, self_timed


@dataclass
class Library:
    name: str
    package: str
    driver: str
    able: Callable[[Job], bool]

    def version(self) -> str:
        return version(self.package)

    def does(self, job: Job) -> bool:
        return self.able(job) and (job.start is None or self.does(job.start))

    def run(self, task: Task) -> Cost:
        return self_timed([sys.executable, "-m", self.driver, pack(task)])

    def checksum(self, query: Task) -> str:
        return checksum_of([sys.executable, "-m", self.driver, pack(query), "export"])


DELTA = Library("delta-rs", "deltalake", "drivers.delta", lambda job: job.verb != "compact")
DUCKDB = Library("DuckDB", "duckdb", "drivers.duck", lambda job: job.verb not in ("upsert", "compact"))
