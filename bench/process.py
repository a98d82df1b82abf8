"""Runs programs in processes of their own.

Linux counts a parent's peak memory into its child's. So the benchmark's main process holds no rows and imports no
library: generating and checking run in processes of their own, too.
"""

import base64
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from jobs import Task

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    written_bytes: int = 0


def warm(paths: Iterable[Path]) -> None:
    """Reads files into the page cache, from which some virtual machines drop whatever has lain idle."""
    buffer = bytearray(1 << 20)
    for path in filter(Path.is_file, paths):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def timed(command: list[str]) -> Cost:
    """Times a command, and drops its output."""
    return run(command)[0]


def self_timed(command: list[str]) -> Cost:
    """Is timed for a command that ends its standard error with its own time, to leave out an interpreter's start."""
    cost, log = run(command)
    return replace(cost, seconds=float(log.split()[-1]))


def run(command: list[str], watch: Callable[[int], None] | None = None) -> tuple[Cost, str]:
    """Returns the cost and the standard error of a command. watch is given its id 50 times a second."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=HERE, stdout=subprocess.DEVNULL, stderr=log)
        while watch and not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            watch(child.pid)
            time.sleep(0.02)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if child.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)), output


def python(script: str, *arguments: object) -> str:
    """Returns what one of the benchmark's scripts prints."""
    return subprocess.check_output([sys.executable, HERE / script, *map(str, arguments)], text=True).strip()


def checksum_of(command: list[str]) -> str:
    """Returns the count and checksum of the rows that a command prints as an Arrow stream."""
    with subprocess.Popen(command, cwd=HERE, stdout=subprocess.PIPE) as rows:
        result = subprocess.check_output([sys.executable, HERE / "checksum.py"], stdin=rows.stdout, text=True)
    if rows.returncode != 0:
        sys.exit(f"{' '.join(command)} failed")
    return result.strip()


def pack(task: Task) -> str:
    """Makes a word of a task, for a process that the benchmark has started."""
    return base64.b64encode(pickle.dumps(task)).decode()


def unpack(word: str) -> Task:
    task: Task = pickle.loads(base64.b64decode(word))
    return task
