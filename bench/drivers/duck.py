"""DuckDB on one plain Parquet file, for reference. To cluster is to sort."""

import duckdb
import pyarrow as pa

from drivers import drive
from jobs import CLUSTER_BY, SCHEMA, Task

db = duckdb.connect(config={"autoinstall_known_extensions": False, "TimeZone": "UTC"})


def rows(task: Task) -> duckdb.DuckDBPyRelation:
    return db.read_parquet(str(max(task.table.glob("*.parquet"))))


def select(task: Task) -> pa.RecordBatchReader:
    return rows(task).filter(task.job.where or "true").to_arrow_reader()


def write(task: Task) -> None:
    task.table.mkdir(exist_ok=True)
    if task.job.verb == "cluster":
        result = rows(task).order(", ".join(CLUSTER_BY))
    elif task.source.suffix == ".csv":
        columns = dict(
            c.replace("timestamp", "timestamptz").replace("long", "bigint").split() for c in SCHEMA.split(", ")
        )
        result = db.read_csv(str(task.source), header=True, columns=columns)
    else:
        result = db.read_parquet(str(task.source))
    result.write_parquet(str(task.table / f"{len(list(task.table.iterdir()))}.parquet"), compression="snappy")


if __name__ == "__main__":
    drive(write, select)
