"""Tarn's Spark engine beside Hudi's own jobs on the same cluster, and its coordinator on ten times the rows."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from jobs import CLUSTER, KEYED, LOAD, UPSERT
from peers.clustered import HudiOnSpark, TarnOnSpark
from report import figure, mebibytes, table, typical
from session import Session
from standalone import Cluster

JOBS = (
    replace(LOAD, title="bulk load from Parquet"),
    CLUSTER,
    replace(KEYED, title="load that keeps one row of each key"),
    UPSERT,
)


def engine(session: Session, binary: Path, jar: Path | None, rows: int) -> str:
    lines = []
    with closing(Cluster(session.scratch)) as cluster:
        tarn = TarnOnSpark(binary, cluster)
        hudi = [HudiOnSpark(jar, cluster, tarn)] if jar else []
        for size, rivals in ((rows, hudi), (10 * rows, [])):
            with closing(session.tables("trips", size)) as tables:
                for job in JOBS:
                    costs = {name: typical(own) for name, own in tables.run([tarn, *rivals], job)[0].items()}
                    own, other = costs[tarn.name], costs.get(HudiOnSpark.name)
                    beside = [figure(other.seconds), figure(other.seconds / own.seconds)] if other else ["", ""]
                    lines.append([job.title, f"{size:,}", figure(own.seconds), mebibytes(own.peak_bytes), *beside])
    return table(["Job", "Rows", "Tarn, s", "Coordinator, peak MiB", "Hudi, s", "Times as fast"], lines)
