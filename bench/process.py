"""Runs one task in a process of its own.

Linux counts a parent's peak memory into its child's. So the benchmark's main process holds no rows and imports no
library: generating and checking run in processes of their own, too.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from jobs import SCAN, Task
from peers import Peer

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_bytes: int
    written_bytes: int


def folder_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def measure(peer: Peer, task: Task) -> Sample:
    """Times a task. The rows of a query are produced and dropped."""
    command, before = peer.command(task), folder_size(task.table)
    os.sync()
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=HERE, stdout=log if peer.times_itself else subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if child.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    return Sample(
        seconds=float(output.split()[-1]) if peer.times_itself else seconds,
        peak_bytes=usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        written_bytes=folder_size(task.table) - before,
    )


def outcome(peer: Peer, task: Task) -> str:
    """Returns the count and checksum of the rows that a query gives, or that a finished write left in the table."""
    command = peer.export(replace(task, job=SCAN) if task.job.writes else task)
    with subprocess.Popen(command, cwd=HERE, stdout=subprocess.PIPE) as rows:
        result = subprocess.check_output([sys.executable, HERE / "checksum.py"], stdin=rows.stdout, text=True)
    if rows.returncode != 0:
        sys.exit(f"{' '.join(command)} failed")
    return result.strip()
