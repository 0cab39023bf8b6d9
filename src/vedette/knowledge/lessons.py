"""The windows behind each verdict. They are the only traffic of its own that a site learns from.

Stored windows expire within days, so they are copied here, where they last as long as the verdict.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from ipaddress import ip_network
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    JSON,
    Column,
    Connection,
    ForeignKey,
    LargeBinary,
    Table,
    delete,
    insert,
    select,
    update,
)

from vedette.knowledge.database import Database, decoding
from vedette.knowledge.incidents import Query, find_incidents
from vedette.knowledge.schema import Origin, metadata, required
from vedette.knowledge.state import StateFolder
from vedette.knowledge.verdicts import verdict_of, verdicts
from vedette.knowledge.windows import BENIGN, FLAGGED, naming_damage, read_windows
from vedette.records.addresses import usual_subnet
from vedette.records.packets import address_halves
from vedette.records.taxonomy import Family
from vedette.records.times import SECOND
from vedette.records.verdicts import Ruling, Verdict

if TYPE_CHECKING:
    import polars as pl

MOST_WINDOWS = 256  # for one verdict
SETTLING = 600 * SECOND  # by then a sensor has written out every window that a verdict is about
_LATENESS = 2 * SECOND  # a window is judged just after its last packet

lessons = Table(
    "lessons",
    metadata,
    Column("verdict", ForeignKey("verdicts.key", ondelete="CASCADE"), primary_key=True),
    *required(JSON, "names"),
    *required(LargeBinary, "features"),  # little-endian float32, a window after a window
)


@dataclass(frozen=True, slots=True)
class Lesson:
    verdict: Verdict
    features: NDArray[np.float32]


def gather_lessons(
    database: Database, folder: StateFolder, origin: Origin, now: int
) -> dict[int, int]:
    """Copy the windows of recent verdicts, and give their number by the verdict's key."""
    unsettled = verdicts.c.gathered.is_(None) | (verdicts.c.gathered < verdicts.c.stored + SETTLING)
    with database.transaction() as connection:
        rows = connection.execute(select(verdicts).where(origin.owns(verdicts), unsettled)).all()
        found = list(map(verdict_of, rows))
    counts = {}
    for verdict in found:
        with database.transaction() as connection:
            rivals = _rivals(connection, origin, verdict)
        names, features = windows_behind(folder, verdict, rivals)
        counts[verdict.key] = len(features)
        with database.transaction(write=True) as connection:
            same = (verdicts.c.key == verdict.key) & (verdicts.c.stored == verdict.time)
            stands = connection.execute(update(verdicts).where(same).values(gathered=now)).rowcount
            if stands and len(features):
                connection.execute(delete(lessons).where(lessons.c.verdict == verdict.key))
                row = {"verdict": verdict.key, "names": names, "features": features.tobytes()}
                connection.execute(insert(lessons), row)
    return counts


@decoding()
def find_lessons(connection: Connection, site: str, columns: Sequence[str]) -> list[Lesson]:
    """The oldest first. Those stored by a release that lacked one of the columns are left out."""
    statement = select(verdicts, lessons.c.names, lessons.c.features).join_from(verdicts, lessons)
    found = []
    for row in connection.execute(statement.where(verdicts.c.site == site).order_by("key")):
        if {*columns} <= {*row.names}:
            features = np.frombuffer(row.features, "<f4").reshape(-1, len(row.names))
            features = features.take([row.names.index(name) for name in columns], axis=1)
            found.append(Lesson(verdict_of(row), features))
    return found


def _rivals(connection: Connection, origin: Origin, verdict: Verdict) -> set[Family]:
    """The other families with an incident between the same hosts at the same time."""
    behaviour = verdict.behaviour
    meanwhile = Query(
        site=origin.site, sensor=origin.sensor, since=behaviour.start, until=behaviour.end
    )
    return {
        stored.incident.family
        for host in (*behaviour.sources[:1], *behaviour.targets[:1])
        for stored in find_incidents(connection, replace(meanwhile, host=ip_network(host)))
        if stored.incident.family is not verdict.alerted
    }


def windows_behind(
    folder: StateFolder, verdict: Verdict, rivals: Set[Family] = frozenset()
) -> tuple[list[str], NDArray[np.float32]]:
    """The names of the features, and a row of them for each window, evenly spread over time.

    One behaviour can fire several detectors, so windows count whatever they were called, unless it
    was one of `rivals`.
    """
    import polars as pl

    behaviour, missed = verdict.behaviour, verdict.ruling is Ruling.MISSED
    frame = read_windows(folder, shelves=(BENIGN, FLAGGED) if missed else (FLAGGED,))
    if "verdict" not in frame.collect_schema() or not (missed or behaviour.numbers):
        return [], np.empty((0, 0), "<f4")
    source, target = _among("src", behaviour.sources), _among("dst", behaviour.targets)
    any_source, any_target = _among("src", ["::"]), _among("dst", ["::"])
    number = pl.col("traffic_number")
    if missed:
        about = pl.col("time").is_between(behaviour.start, behaviour.end + _LATENESS)
        # Naming only the target says nothing against any one of its clients.
        about &= source if behaviour.sources else any_source
        about &= target if behaviour.targets else True
    else:
        subnets = [str(usual_subnet(host)[0]) for host in behaviour.targets]
        subnet = _among("dst", subnets) & any_source
        about = (source | any_source) & (target | any_target) | subnet
        about &= ~pl.col("verdict").is_in([family.value for family in rivals])
        about &= number.is_between(min(behaviour.numbers), max(behaviour.numbers))
        about |= number.is_in(behaviour.numbers)
    with naming_damage(folder.windows):
        found = frame.filter(about).sort("traffic_number").select(r"^feature\..*$").collect()
    found = found.select(column for column in found if not column.null_count())
    spread = np.linspace(0, len(found) - 1, min(len(found), MOST_WINDOWS)).astype(int)
    names = [name.removeprefix("feature.") for name in found.columns]
    return names, np.ascontiguousarray(found[spread].to_numpy(), "<f4")


def _among(end: str, addresses: Sequence[str]) -> "pl.Expr":
    import polars as pl

    lows: dict[int, list[int]] = {}
    for high, low in map(address_halves, addresses):
        lows.setdefault(high, []).append(low)
    tests = [
        (pl.col(f"{end}_hi") == pl.lit(high, pl.UInt64))
        & pl.col(f"{end}_lo").is_in(pl.Series(values, dtype=pl.UInt64).implode())
        for high, values in lows.items()
    ]
    return pl.any_horizontal(pl.lit(False), *tests)
