"""delta-rs, through the deltalake package. It never syncs to disk, and a load does not look at keys.

The commands run this file. Its libraries are imported only then, for the reason that measure.py gives.
"""

import sys
import time
from importlib.metadata import version
from pathlib import Path

from jobs import CLUSTER_BY, FILE_SIZE, JOBS, KEY, Task

if __name__ == "__main__":
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.dataset
    import pyarrow.parquet as pq
    from deltalake import DeltaTable, QueryBuilder, WriterProperties, write_deltalake


class Delta:
    name = "delta-rs"
    times_itself = True

    def version(self) -> str:
        return f"{version('deltalake')} with pyarrow {version('pyarrow')}"

    def command(self, task: Task) -> list[str]:
        return [sys.executable, "-m", "peers.delta", task.job.name, str(task.table), str(task.data)]

    def export(self, query: Task) -> list[str]:
        return [*self.command(query), "export"]


def source(task: Task) -> "pa.RecordBatchReader":
    if task.source.suffix == ".parquet":
        return pyarrow.dataset.dataset(task.source).scanner().to_reader()
    types = pyarrow.csv.ConvertOptions(
        column_types=pq.read_schema(task.data / "rows.parquet"), strings_can_be_null=True
    )
    return pyarrow.csv.open_csv(task.source, pyarrow.csv.ReadOptions(block_size=16 << 20), convert_options=types)


def select(task: Task) -> "pa.RecordBatchReader":
    sql = f"select * from t where {task.job.where or 'true'}"
    return pa.RecordBatchReader.from_stream(QueryBuilder().register("t", DeltaTable(task.table)).execute(sql))


def perform(task: Task) -> None:
    snappy = WriterProperties(compression="SNAPPY")
    match task.job.verb:
        case "load" | "bulk-load":
            sized = {"delta.targetFileSize": str(FILE_SIZE)}  # for merges, which have no such argument
            write_deltalake(
                task.table, source(task), configuration=sized, target_file_size=FILE_SIZE, writer_properties=snappy
            )
        case "upsert":
            # Without streaming, delta-rs uses the statistics of the changes to skip files.
            DeltaTable(task.table).merge(
                pq.read_table(task.source),
                f"s.{KEY} = t.{KEY}",
                "s",
                "t",
                writer_properties=snappy,
                streamed_exec=False,
            ).when_matched_update_all().when_not_matched_insert_all().execute()
        case "cluster":
            DeltaTable(task.table).optimize.z_order(CLUSTER_BY, target_size=FILE_SIZE, writer_properties=snappy)
        case "scan" | "get":
            for _ in select(task):
                pass


def main(job: str, table: str, data: str, export: str = "") -> None:
    task = Task(JOBS[job], Path(table), Path(data))
    if export:
        rows = select(task)
        with pa.ipc.new_stream(sys.stdout.buffer, rows.schema) as out:
            for batch in rows:
                out.write_batch(batch)
    else:
        started = time.perf_counter()
        perform(task)
        print(time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
