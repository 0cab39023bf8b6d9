"""Searching and sorting millions of incidents in a bounded time.

A planner cannot know that this address is rare and that one common, so the choice is made here.
Each criterion is probed through its own index. If one leaves few incidents, only they are read.
Otherwise a covering index is walked in the wanted order until the page is full.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise
from typing import Any, TypeAlias

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Connection,
    Select,
    bindparam,
    exists,
    false,
    func,
    or_,
    select,
    tuple_,
    union_all,
)

from vedette.knowledge.incidents import (
    Query,
    StoredIncident,
    addresses_within,
    conditions_of,
    stored_incident,
)
from vedette.knowledge.schema import incident_hosts, incidents
from vedette.knowledge.verdicts import verdicts
from vedette.records.addresses import Network

FEW = 5000  # incidents whose rows can be read one by one
MANY = 100_000  # keys that can be gathered into a set
SEVERITIES = (1, 2, 3, 4)

Position: TypeAlias = tuple[int, int, int]
"""An incident's place in an order. Its key comes last."""
_Keys: TypeAlias = Select[Any] | CompoundSelect[Any]

_column = incidents.c


class Sort(StrEnum):
    START = "start"
    SEVERITY = "severity"  # and then by start
    PACKETS = "packets"


class Judged(StrEnum):
    TRUE = "true"
    FALSE = "false"
    NONE = "none"
    NOT_FALSE = "not-false"


@dataclass(frozen=True, slots=True)
class Term:
    """What one word of a search could mean. Any of the meanings will do."""

    subtypes: Sequence[str] = ()
    hosts: Sequence[Network] = ()
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Search:
    query: Query = field(default_factory=Query)
    terms: Sequence[Term] = ()
    judged: Judged | None = None
    sort: Sort = Sort.START
    descending: bool = True  # the latest, worst or largest first


@dataclass(frozen=True, slots=True)
class Page:
    found: list[StoredIncident]
    next: Position | None  # where the next page begins, if there is one
    total: int | None  # None if counting would take long


def search_incidents(
    connection: Connection,
    search: Search,
    limit: int,
    after: Position | None = None,
    *,
    count: bool = True,
) -> Page:
    tests, narrowest = _plan(connection, search)
    # Wrapped in a function, the tests cannot tempt the planner to another index.
    wanted = [func.coalesce(test, false()) for test in tests]
    total = None
    if narrowest is not None:
        statement = select(*_position(search.sort)).where(_column.key.in_(narrowest), *wanted)
        places = sorted(map(tuple, connection.execute(statement)), reverse=search.descending)
        total = len(places)
        if after:
            places = [p for p in places if (p < after if search.descending else p > after)]
    else:
        places = _walk(connection, search, wanted, limit + 1, after)
        if len(places) <= limit and not after:
            total = len(places)
        elif count and not tests:
            total = connection.scalar(select(func.count()).select_from(incidents))
    found = incidents_by_key(connection, [place[-1] for place in places[:limit]])
    return Page(found, places[limit - 1] if len(places) > limit else None, total)


def incidents_by_key(connection: Connection, keys: Sequence[int]) -> list[StoredIncident]:
    rows = connection.execute(select(incidents).where(_column.key.in_(keys)))
    found = {row.key: stored_incident(row) for row in rows}
    return [found[key] for key in keys if key in found]


def sample_incidents(
    connection: Connection, start: int, end: int, slices: int
) -> list[StoredIncident]:
    """One incident of each severity from each slice of a span, where there is one."""
    edges = [start + (end - start) * n // slices for n in range(slices + 1)]
    during = _column.start.between(bindparam("low"), bindparam("high"))
    first = select(_column.key).where(_column.severity == bindparam("level"), during)
    first = first.order_by(_column.start, _column.key).limit(1)
    keys = [
        connection.scalar(first, {"level": level, "low": low, "high": high - 1})
        for level in SEVERITIES
        for low, high in pairwise(edges)
    ]
    return incidents_by_key(connection, [key for key in keys if key is not None])


def count_open(connection: Connection) -> dict[int, int]:
    """By severity, without false alarms."""
    counts = select(_column.severity, func.count()).where(_column.open)
    counts = counts.where(_is_judged(Judged.NOT_FALSE))
    return dict.fromkeys(SEVERITIES, 0) | dict(
        connection.execute(counts.group_by(_column.severity)).all()
    )


def _position(sort: Sort) -> tuple[Any, Any, Any]:
    rank = -_column.severity if sort is Sort.SEVERITY else _column.severity * 0
    return rank, _column.packets if sort is Sort.PACKETS else _column.start, _column.key


def _plan(
    connection: Connection, search: Search
) -> tuple[list[ColumnElement[bool]], list[int] | None]:
    """The tests that an incident must pass, and the keys of a few that include all that do."""
    tests = conditions_of(search.query)
    if search.judged:
        tests.append(_is_judged(search.judged))
    candidates = list(_indexed(search))
    for term in search.terms:
        meanings, sources = _meanings(connection, term)
        tests.append(or_(false(), *meanings))
        candidates.insert(0, union_all(*sources) if sources else select(_column.key).where(false()))
    few = next((keys for keys in candidates if _within(connection, keys, FEW)), None)
    # As a list: given a subquery, PostgreSQL may read every row to join it.
    return tests, None if few is None else list(connection.scalars(few))


def _indexed(search: Search) -> Iterator[_Keys]:
    """For each part of the search that has an index of its own, the keys that it admits."""
    yield select(_column.key)
    if search.judged in (Judged.TRUE, Judged.FALSE):
        yield _judged(search.judged)
    for name in ("id", "open", "since", "until", "subtype", "family", "sensor"):
        if (value := getattr(search.query, name)) is not None:
            yield select(_column.key).where(*conditions_of(replace(Query(), **{name: value})))


def _meanings(
    connection: Connection, term: Term
) -> tuple[list[ColumnElement[bool]], list[Select[Any]]]:
    """A test for each meaning of a term, and the keys that pass it."""
    tests: list[ColumnElement[bool]] = []
    sources: list[Select[Any]] = []
    if term.subtypes:
        tests.append(_column.subtype.in_(term.subtypes))
        sources.append(select(_column.key).where(tests[-1]))
    if term.id:
        sources.append(select(_column.key).where(*conditions_of(Query(id=term.id))))
        tests.append(_column.key.in_(sources[-1].correlate(None)))
    if term.hosts:
        within = or_(*map(addresses_within, term.hosts))
        sources.append(select(incident_hosts.c.incident).where(within))
        if _within(connection, sources[-1], MANY):
            tests.append(_column.key.in_(sources[-1]))
        else:
            own = incident_hosts.c.incident == _column.key
            tests.append(exists().where(own, func.coalesce(within, false())))
    return tests, sources


def _is_judged(judged: Judged) -> ColumnElement[bool]:
    if judged in (Judged.TRUE, Judged.FALSE):
        return _column.key.in_(_judged(judged))
    return _column.key.not_in(_judged(Judged.FALSE if judged is Judged.NOT_FALSE else None))


def _judged(judged: Judged | None) -> Select[Any]:
    """The keys of incidents with this verdict, or with any."""
    other = incidents.alias()
    same = [other.c[name] == verdicts.c[name] for name in ("site", "sensor")]
    key = select(other.c.key).where(other.c.id == verdicts.c.incident, *same).scalar_subquery()
    keys = select(func.coalesce(key, 0)).select_from(verdicts)
    return keys if judged is None else keys.where(verdicts.c.ruling == judged.value)


def _within(connection: Connection, keys: _Keys, most: int) -> bool:
    return connection.execute(keys.offset(most).limit(1)).first() is None


def _walk(
    connection: Connection,
    search: Search,
    wanted: list[Any],
    limit: int,
    after: Position | None,
) -> list[Any]:
    position, descending = _position(search.sort), search.descending
    order = [column.desc() if descending else column for column in position[1:]]
    statement = select(*position).where(*wanted).order_by(*order).limit(limit)
    beyond = statement
    if after:
        here = tuple_(*position[1:])
        beyond = statement.where(here < after[1:] if descending else here > after[1:])
    if search.sort is Sort.PACKETS:
        return list(map(tuple, connection.execute(beyond)))

    # The index is in order of time only within each severity.
    places: list[Any] = []
    for level in sorted(SEVERITIES[: search.query.severity], reverse=not descending):
        part = beyond
        if search.sort is Sort.SEVERITY:
            ahead = (level + after[0]) * (1 if descending else -1) if after else 1
            if len(places) >= limit or ahead < 0:
                continue
            part = statement if ahead else beyond
        elif len(places) >= limit:
            last = places[limit - 1][1]
            part = part.where(_column.start >= last if descending else _column.start <= last)
        if search.query.until is not None:
            part = part.where(_column.start <= search.query.until)
        places += map(tuple, connection.execute(part.where(_column.severity == level)))
        places.sort(reverse=descending)
    return places[:limit]
