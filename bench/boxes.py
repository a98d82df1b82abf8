"""Prints the rows in the files that 100 random boxes touch, summed: python boxes.py INPUT FILE...

A box holds from 2% to 20% of each column's values. A file counts whole if its bounds meet the box.
"""

import sys

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from jobs import CLUSTER_BY

QUERIES = 100


def points(file: str) -> NDArray[np.float64]:
    table = pq.read_table(file, columns=list(CLUSTER_BY))
    return np.column_stack([column.to_numpy() for column in table.columns]).astype(np.float64)


def rows_read(source: str, files: list[str]) -> int:
    rng, ranked = np.random.default_rng(1), np.sort(points(source), axis=0)
    shares = rng.uniform(0.02, 0.2, (QUERIES, len(CLUSTER_BY)))
    starts = rng.uniform(0, 1 - shares)
    low, high = (np.take_along_axis(ranked, (at * len(ranked)).astype(int), 0) for at in (starts, starts + shares))
    held = [points(file) for file in files]
    if sum(map(len, held)) != len(ranked):
        sys.exit("the files do not hold the rows of the input")
    return sum(len(p) * int(((p.min(0) <= high) & (p.max(0) >= low)).all(1).sum()) for p in held if len(p))


if __name__ == "__main__":
    print(rows_read(sys.argv[1], sys.argv[2:]))
