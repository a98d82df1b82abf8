"""What runs in the peers' own processes."""

import sys
import time
from collections.abc import Callable

import pyarrow as pa

from jobs import Task
from process import unpack


def drive(write: Callable[[Task], None], select: Callable[[Task], pa.RecordBatchReader]) -> None:
    """Is the main function of a driver for peers.library."""
    task, started = unpack(sys.argv[1]), time.perf_counter()
    if sys.argv[2:] == ["export"]:
        rows = select(task)
        with pa.ipc.new_stream(sys.stdout.buffer, rows.schema) as out:
            for batch in rows:
                out.write_batch(batch)
        return
    if task.job.writes:
        write(task)
    else:
        for _ in select(task):
            pass
    print(time.perf_counter() - started, file=sys.stderr)
