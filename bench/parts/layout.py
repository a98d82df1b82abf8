"""How many rows each peer's clustering leaves to read, for box queries on skewed data."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from jobs import CLUSTER, LOAD, Job
from peers import Peer
from process import python
from report import figure, table
from session import Session, Tables, folder_size

FILES = 256
TRIES = 5
Z_ORDER = replace(CLUSTER, curve="z-order")
CURVES = {"Tarn": [CLUSTER, Z_ORDER], "delta-rs": [Z_ORDER], "Spark": [CLUSTER, Z_ORDER]}


def data_files(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*.parquet")}


def clustered(tables: Tables, peer: Peer, job: Job) -> tuple[int, int]:
    """Returns the files and the rows read. Peers take a size and not a count, so the size is found by trying."""
    tables.run([peer], LOAD)
    loaded = tables.kept(peer, LOAD)
    size, results = folder_size(loaded) // FILES, []
    for _ in range(TRIES):
        task, _ = tables.run_once(peer, replace(job, file_size=size))
        files = [task.table / name for name in data_files(task.table) - data_files(loaded)]
        results.append((len(files), int(python("boxes.py", tables.data / "rows.parquet", *files))))
        if abs(len(files) - FILES) <= 2:
            break
        size = size * len(files) // FILES
    return min(results, key=lambda result: abs(result[0] - FILES))


def layout(session: Session, peers: Sequence[Peer], rows: int) -> str:
    with closing(replace(session, repeat=1).tables("skewed", rows)) as tables:
        results = {
            f"{peer.name}, {job.curve}": clustered(tables, peer, job)
            for peer in peers
            for job in CURVES.get(peer.name, [])
        }
    ours = next(iter(results.values()))[1]
    return f"{rows:,} skewed rows.\n\n" + table(
        ["Layout", "Files", "Rows read", "Ratio"],
        ([name, str(files), f"{read:,}", figure(read / ours)] for name, (files, read) in results.items()),
    )
