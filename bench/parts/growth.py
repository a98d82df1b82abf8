"""Tarn in little memory, on a table and on one ten times as large."""

import shutil
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from jobs import CLUSTER, KEYED, LOG, UPSERT, Job
from peers.tarn import Tarn
from process import Cost, python
from report import figure, mebibytes, table, typical
from session import Session

MEMORY = "512MiB"
SPREAD = replace(KEYED, name="load-partitions", title="load into 2,000 partitions, in random order", partition="zone")
COMPACT = Job("compact", "compact", "compact", LOG)
# Each list ends with the same rows: the first with those of the input.
ALIKE = ([SPREAD, KEYED, replace(CLUSTER, start=KEYED)], [UPSERT, LOG, COMPACT])


def costs_at(session: Session, tarn: Tarn, rows: int) -> dict[Job, Cost]:
    costs = {}
    with closing(session.tables("trips", rows)) as tables:
        for jobs in ALIKE:
            checksums = {python("checksum.py", tables.data / "rows.parquet")} if KEYED in jobs else set()
            for job in jobs:
                own, checksum = tables.run([tarn], job)
                costs[job] = typical(own[tarn.name])
                checksums.add(checksum)
                if job not in (KEYED, LOG):
                    shutil.rmtree(tables.kept(tarn, job))
            if len(checksums) > 1:
                sys.exit(f"{', '.join(job.name for job in jobs)} end with different rows: {checksums}")
    return costs


def growth(session: Session, binary: Path, rows: int) -> str:
    sizes = (rows, 10 * rows)
    small, large = (costs_at(session, Tarn(binary, "--memory", MEMORY), n) for n in sizes)
    return f"With --memory {MEMORY}.\n\n" + table(
        ["Job", *(f"{n:,} rows, s" for n in sizes), "Ratio", *(f"{n:,} rows, peak MiB" for n in sizes)],
        (
            [
                job.title,
                *map(figure, (small[job].seconds, large[job].seconds, large[job].seconds / small[job].seconds)),
                *map(mebibytes, (small[job].peak_bytes, large[job].peak_bytes)),
            ]
            for job in small
        ),
    )
