"""delta-rs, through the deltalake package. It never syncs to disk, and a load does not look at keys."""

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, WriterProperties, write_deltalake

from drivers import drive
from jobs import CLUSTER_BY, FILE_SIZE, KEY, Task


def source(task: Task) -> pa.RecordBatchReader:
    if task.source.suffix == ".parquet":
        return pyarrow.dataset.dataset(task.source).scanner().to_reader()
    types = pyarrow.csv.ConvertOptions(
        column_types=pq.read_schema(task.data / "rows.parquet"), strings_can_be_null=True
    )
    return pyarrow.csv.open_csv(task.source, pyarrow.csv.ReadOptions(block_size=16 << 20), convert_options=types)


def select(task: Task) -> pa.RecordBatchReader:
    sql = f"select * from t where {task.job.where or 'true'}"
    return pa.RecordBatchReader.from_stream(QueryBuilder().register("t", DeltaTable(task.table)).execute(sql))


def write(task: Task) -> None:
    snappy, size = WriterProperties(compression="SNAPPY"), task.job.file_size
    if size != FILE_SIZE:  # it ends a file only between its batches, so small files need small ones
        snappy = WriterProperties(compression="SNAPPY", write_batch_size=128, max_row_group_size=1024)
    match task.job.verb:
        case "load":
            sized = {"delta.targetFileSize": str(size)}  # for merges, which have no such argument
            write_deltalake(
                task.table, source(task), configuration=sized, target_file_size=size, writer_properties=snappy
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
            DeltaTable(task.table).optimize.z_order(CLUSTER_BY, target_size=size, writer_properties=snappy)


if __name__ == "__main__":
    drive(write, select)
