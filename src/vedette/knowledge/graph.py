"""The feature graph: each family's subtypes, and the features that tell each from harmless use."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, Double, Table, Text, delete, insert, select

from vedette.knowledge.schema import metadata, required

feature_edges = Table(
    "feature_edges",
    metadata,
    *required(Text, "family", "subtype", "feature"),
    *required(Double, "weight"),
)


class Edge(NamedTuple):
    family: str
    subtype: str
    feature: str
    weight: float  # 0 if the feature says nothing of the subtype, and 1 if it alone is enough


def keep_graph(connection: Connection, edges: Iterable[Edge]) -> None:
    connection.execute(delete(feature_edges))
    connection.execute(insert(feature_edges), [edge._asdict() for edge in edges])


def find_graph(connection: Connection) -> list[Edge]:
    """Empty until `vedette graph` or `vedette learn` has run."""
    column = feature_edges.c
    statement = select(feature_edges).order_by(column.family, column.subtype, column.weight.desc())
    return [Edge(*row) for row in connection.execute(statement)]
