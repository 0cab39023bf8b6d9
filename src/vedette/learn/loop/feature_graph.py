"""The graph of family, subtype and feature, as the knowledge base keeps it."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from vedette.features.behaviour.catalogue import COLUMNS, DESCRIPTIONS, select
from vedette.knowledge.graph import Edge
from vedette.learn.captures.boosting import taught
from vedette.learn.captures.examples import STAGES, Examples
from vedette.learn.graph import CombinedSelector, telltales
from vedette.records.recordings import TRUTHS
from vedette.records.taxonomy import SUBTYPES, Family


def derive_edges(examples: Examples) -> list[Edge]:
    """Each subtype is set against the harmless windows that are ripe for its family."""
    edges = []
    for name, subtype in SUBTYPES.items():
        if subtype.family is Family.UNKNOWN:
            continue
        rows = taught(examples, subtype.family)
        hostile = rows.targets[:, STAGES.index(subtype.family)] == 1
        own = rows.features[hostile & (rows.truth == TRUTHS.index(name))]
        for column, weight in telltales(own, rows.features[rows.truth == 0]).items():
            edges.append(Edge(subtype.family.value, name, COLUMNS[column], round(weight, 4)))
    return edges


def select_features(
    family: Family, edges: Sequence[Edge], rows: Examples, columns: tuple[str, ...], seed: int
) -> tuple[str, ...]:
    """The best of `columns`, the best first, by the family's graph and a forest on its rows."""
    graph: dict[str, dict[int, float]] = {}
    for edge in edges:
        if edge.family == family and edge.feature in columns:
            graph.setdefault(edge.subtype, {})[columns.index(edge.feature)] = edge.weight
    classes = np.where(rows.targets[:, STAGES.index(family)] == 1, rows.truth, 0)
    selector = CombinedSelector(graph=list(graph.values()), trees=40, random_state=seed)
    selector.fit(select(rows.features, columns), classes)
    return tuple(columns[n] for n in selector.ranking[: selector.count])


def as_graphml(edges: Sequence[Edge]) -> str:
    graph: nx.DiGraph[str] = nx.DiGraph()
    for family, subtype, feature, weight in edges:
        nodes = f"family/{family}", f"subtype/{subtype}", f"feature/{feature}"
        graph.add_node(nodes[0], kind="family", label=family)
        graph.add_node(nodes[1], kind="subtype", label=subtype)
        meaning = DESCRIPTIONS.get(feature, "")
        graph.add_node(nodes[2], kind="feature", label=feature, meaning=meaning)
        graph.add_edge(nodes[0], nodes[1], weight=1.0)
        graph.add_edge(nodes[1], nodes[2], weight=weight)
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *nx.generate_graphml(graph), ""])
