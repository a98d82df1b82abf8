"""Prints the count of some rows, and a checksum that ignores their order: python checksum.py [PARQUET].

Without a Parquet file or folder, it reads an Arrow stream from standard input.
"""

import sys

import duckdb
import pyarrow as pa
import pyarrow.dataset


def checksum(rows: pa.RecordBatchReader) -> str:
    """Hashes whole rows, so a value that moves to another row changes the sum."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.register("stream", rows)
    columns = ", ".join(f'"{name}"' for name in sorted(rows.schema.names))
    [(count, total)] = db.execute(f"select count(*), coalesce(sum(hash({columns})), 0) from stream").fetchall()
    return f"{count} {total:x}"


if __name__ == "__main__":
    files = sys.argv[1:]
    print(
        checksum(
            pyarrow.dataset.dataset(*files).scanner().to_reader() if files else pa.ipc.open_stream(sys.stdin.buffer)
        )
    )
