"""Writes the benchmark's input: python generate.py KIND ROWS DIR. The same arguments give the same files."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from jobs import ONE_KEY, ZONES

SEED = 1
GROUP = 1_000_000  # rows that are made at a time
START = 1_704_067_200_000_000  # 2024-01-01, in microseconds
DAY = 86_400_000_000
TIMESTAMP = pa.timestamp("us", "UTC")
STATUSES = ["requested", "accepted", "riding", "completed", "cancelled"]


def hex_digits(rng: np.random.Generator, rows: int, width: int) -> NDArray[np.uint8]:
    return np.frombuffer(b"0123456789abcdef", np.uint8).take(rng.integers(0, 16, (rows, width), np.uint8))


def strings(letters: NDArray[np.uint8]) -> pa.Array:
    """Makes a string of each row of a matrix."""
    rows, width = letters.shape
    return pa.FixedSizeBinaryArray.from_buffers(pa.binary(width), rows, [None, pa.py_buffer(letters)]).cast(pa.string())


def keys(rng: np.random.Generator, rows: int, known: int = -1) -> pa.Array:
    """Returns random UUIDs. The row at the position known, if there is one, gets ONE_KEY."""
    letters = hex_digits(rng, rows, 36)
    letters[:, [8, 13, 18, 23]] = ord("-")
    if 0 <= known < rows:
        letters[known] = np.frombuffer(ONE_KEY.encode(), np.uint8)
    return strings(letters)


def fares(rng: np.random.Generator, rows: int) -> pa.Array:
    words = np.zeros((rows, 2), np.int64)
    words[:, 0] = rng.integers(250, 50_000, rows)
    return pa.Array.from_buffers(pa.decimal128(18, 2), rows, [None, pa.py_buffer(words)])


def choice(rng: np.random.Generator, values: list[str], rows: int) -> pa.Array:
    return pa.array(values).take(rng.integers(0, len(values), rows))


def with_nulls(rng: np.random.Generator, values: pa.Array, share: float) -> pa.Array:
    return pc.if_else(rng.random(len(values)) < share, None, values)


def trips(rng: np.random.Generator, ids: pa.Array, first_day: float, last_day: float) -> pa.Table:
    """Returns rows of jobs.SCHEMA, oldest first."""
    rows = len(ids)
    created = START + np.sort(rng.integers(int(first_day * DAY), int(last_day * DAY), rows))
    notes = pc.binary_join_element_wise("ticket", strings(hex_digits(rng, rows, 16)), " ")
    return pa.table(
        {
            "id": ids,
            "created": pa.array(created, TIMESTAMP),
            "updated": pa.array(created + rng.integers(0, DAY, rows), TIMESTAMP),
            "customer": rng.integers(0, 1_000_000, rows),
            "zone": rng.integers(0, ZONES, rows, np.int32),
            "passengers": with_nulls(rng, pa.array(rng.integers(1, 7, rows, np.int32)), 0.05),
            "distance": rng.random(rows) * 100,
            "tip": with_nulls(rng, pa.array(rng.exponential(3, rows).round(2)), 0.2),
            "fare": fares(rng, rows),
            "status": choice(rng, STATUSES, rows),
            "city": choice(rng, [f"city-{n:03}" for n in range(1000)], rows),
            "note": with_nulls(rng, notes, 0.1),
        }
    )


def drawn(rng: np.random.Generator, among: pa.Table, rows: int) -> pa.Table:
    return among.take(rng.choice(len(among), rows, replace=False))


def updated(rng: np.random.Generator, picked: pa.Table) -> pa.Table:
    """Returns whole rows in random order, with new values in three columns."""
    rows = len(picked)
    changes = {
        "updated": pa.array(START + 366 * DAY + rng.integers(0, DAY, rows), TIMESTAMP),
        "fare": fares(rng, rows),
        "status": choice(rng, STATUSES, rows),
    }
    return drawn(rng, pa.table({name: changes.get(name, picked[name]) for name in picked.column_names}), rows)


def write_trips(rng: np.random.Generator, rows: int, folder: Path) -> None:
    """Writes a year of trips, and the changes to them. The recent ones are among the last 5% of the rows."""
    anywhere, recent = [], []
    with pq.ParquetWriter(folder / "rows.parquet", trips(rng, keys(rng, 1), 0, 1).schema) as out:
        for first in range(0, rows, GROUP):
            end = min(first + GROUP, rows)
            group = trips(rng, keys(rng, end - first, rows // 2 - first), 365 * first / rows, 365 * end / rows)
            out.write_table(group, GROUP)
            late = group.slice(min(len(group), max(0, rows - rows // 20 - first)))
            anywhere.append(drawn(rng, group, len(group) // 100))
            recent.append(drawn(rng, late, len(late) // 5))
    random = updated(rng, pa.concat_tables(anywhere))
    pq.write_table(random, folder / "random.parquet")
    pq.write_table(random.slice(0, 1000), folder / "few.parquet")
    pq.write_table(trips(rng, random["id"], 366, 367), folder / "whole.parquet")
    pq.write_table(updated(rng, pa.concat_tables(recent)), folder / "recent.parquet")


def write_trips_and_csv(rng: np.random.Generator, rows: int, folder: Path) -> None:
    write_trips(rng, rows, folder)
    source = pq.ParquetFile(folder / "rows.parquet")
    plain = pyarrow.csv.WriteOptions(quoting_style="none")
    with pyarrow.csv.CSVWriter(folder / "rows.csv", source.schema_arrow, write_options=plain) as out:
        for batch in source.iter_batches():
            out.write_batch(batch)


def write_skewed(rng: np.random.Generator, rows: int, folder: Path) -> None:
    """Writes trips that crowd into the first zones, and whose distances are log-normal."""
    table = trips(rng, keys(rng, rows), 0, 365)
    skewed = {
        "zone": pa.array((rng.random(rows) ** 4 * 100_000).astype(np.int32)),
        "distance": rng.lognormal(1, 1.5, rows),
    }
    pq.write_table(
        pa.table({name: skewed.get(name, table[name]) for name in table.column_names}), folder / "rows.parquet"
    )


KINDS = {"trips": write_trips, "trips-csv": write_trips_and_csv, "skewed": write_skewed}

if __name__ == "__main__":
    KINDS[sys.argv[1]](np.random.default_rng(SEED), int(sys.argv[2]), Path(sys.argv[3]))
