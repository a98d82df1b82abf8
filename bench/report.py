"""Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from process import Cost


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / (1 << 30)
    return f"{cores} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB, {platform.system()}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is text, and the others are numbers."""
    rule = ["---"] + ["---:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def typical(costs: Sequence[Cost]) -> Cost:
    """Returns the median of each measure."""
    return Cost(
        median(c.seconds for c in costs),
        int(median(c.peak_bytes for c in costs)),
        int(median(c.written_bytes for c in costs)),
    )


def figure(value: float) -> str:
    """Rounds to three digits."""
    return f"{value:,.{sum(value < limit for limit in (1, 10, 100))}f}"


def mebibytes(size: int) -> str:
    return f"{size / (1 << 20):,.{0 if size > 10 << 20 else 1}f}"
