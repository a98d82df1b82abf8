"""Every job on every peer."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from chart import chart
from jobs import Job
from peers import Peer
from report import figure, mebibytes, table, typical
from session import Session

WARM_UP_ROWS = 200_000


def speed(session: Session, peers: Sequence[Peer], jobs: Sequence[Job], rows: int, svg: Path | None) -> str:
    for peer in peers:
        if peer.name == "Spark" and rows > WARM_UP_ROWS:
            with closing(session.tables("trips-csv", WARM_UP_ROWS)) as tables:
                for job in jobs:
                    tables.run_once(peer, job)
    with closing(session.tables("trips-csv", rows)) as tables:
        costs = {job: {name: typical(own) for name, own in tables.run(peers, job)[0].items()} for job in jobs}
    if svg:
        svg.write_text(chart({job.title: {name: c.seconds for name, c in own.items()} for job, own in costs.items()}))

    names = ours, *rivals = [peer.name for peer in peers]
    times = table(
        ["Job", *(f"{name}, s" for name in names), *(f"Times as fast as {name}" for name in rivals)],
        (
            [
                job.title,
                *(figure(own[name].seconds) if name in own else "" for name in names),
                *(figure(own[name].seconds / own[ours].seconds) if name in own else "" for name in rivals),
            ]
            for job, own in costs.items()
        ),
    )
    sizes = table(
        ["Job", *(f"{name}, peak MiB" for name in names), *(f"{name}, MiB written" for name in names)],
        (
            [
                job.title,
                *(mebibytes(own[name].peak_bytes) if name in own else "" for name in names),
                *(mebibytes(own[name].written_bytes) if name in own and job.writes else "" for name in names),
            ]
            for job, own in costs.items()
        ),
    )
    return f"{rows:,} rows. Each job gave the same rows on every peer.\n\n{times}\n\n{sizes}"
