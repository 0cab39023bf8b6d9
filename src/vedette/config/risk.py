"""Settings of the risk scores."""

from typing import Annotated, TypeAlias

from pydantic import Field

from vedette.config.section import Section

Comparisons: TypeAlias = dict[str, dict[str, Annotated[float, Field(ge=0.11, le=9, strict=True)]]]
"""Pairwise judgements: `{"a": {"b": 3}}` says that a matters three times as much as b."""


class RiskSettings(Section):
    """How incidents become risk. A table of judgements replaces its default as a whole."""

    half_life_minutes: float = Field(
        default=30,
        ge=0.1,
        le=10_080,
        description="The time in which the weight of a finished incident halves.",
    )
    danger: Comparisons = Field(
        default={
            "botnet": {"network-ddos": 1, "brute-force": 2, "unknown": 3, "scan": 7},
            "network-ddos": {"reflection-ddos": 1, "application-ddos": 1, "scan": 6},
            "reflection-ddos": {"application-ddos": 1, "low-rate-dos": 1, "brute-force": 2},
            "application-ddos": {"low-rate-dos": 1, "unknown": 3, "scan": 6},
            "low-rate-dos": {"brute-force": 1, "unknown": 2, "scan": 5},
            "brute-force": {"unknown": 2, "scan": 4},
            "unknown": {"scan": 2},
        },
        description="How many times as dangerous one family is as another, from 1 to 9. "
        "Pairs may be left out while every family is linked to the rest.",
    )
    importance: Comparisons = Field(
        default={
            "critical": {"high": 2, "normal": 4, "low": 8},
            "high": {"normal": 2, "low": 4},
            "normal": {"low": 2},
        },
        description="How many times as much one level of importance counts as another.",
    )
