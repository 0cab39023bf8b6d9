"""From what someone typed or chose to a search of the knowledge base."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_interface
from typing import Annotated, Any, Literal

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, model_validator

from vedette.config.network import NetworkSettings, parse_prefix
from vedette.knowledge.incidents import Query
from vedette.knowledge.search import Judged, Position, Search, Sort, Term
from vedette.outputs.views.pages import FAMILIES
from vedette.records.addresses import Network
from vedette.records.taxonomy import SUBTYPES, Family

_MOST_WORDS = 8
_MOST_PREFIXES = 100
_LATEST = 2**63 - 1
_Name = Annotated[str | None, Field(max_length=63)]
_KINDS = {
    name: f"{kind.title} {name} {kind.family} {FAMILIES[kind.family]} {kind.technique}".lower()
    for name, kind in SUBTYPES.items()
}


class Filters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    q: str = Field(
        "",
        max_length=300,
        description="Words that must all match: an address or prefix, an asset's name, a kind of "
        "attack, an ATT&CK technique or the start of an id.",
    )
    family: Family | None = None
    severity: int | None = Field(None, ge=1, le=4, description="This or worse; 1 is the worst.")
    state: Literal["open", "ended"] | None = None
    verdict: Judged | None = None
    site: _Name = None
    sensor: _Name = None
    since: datetime | None = Field(None, description="Going on then or later. UTC unless it says.")
    until: datetime | None = Field(None, description="Begun by then.")
    sort: Sort = Sort.START
    order: Literal["descending", "ascending"] = "descending"
    after: str | None = Field(
        None, pattern=r"^-?[0-4](_-?[0-9]{1,19}){2}$", description="A page's `next`."
    )

    @model_validator(mode="before")
    @classmethod
    def _blanks_are_unset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value != ""}

    @property
    def narrowed(self) -> bool:
        return any(getattr(self, name) for name in Filters.model_fields.keys() - {"sort", "order"})

    @property
    def position(self) -> Position | None:
        if not self.after:
            return None
        rank, value, key = (max(min(int(n), _LATEST), -_LATEST) for n in self.after.split("_"))
        return rank, value, key

    def search(self, network: NetworkSettings) -> Search:
        words = self.q.lower().replace(",", " ").split()
        if len(words) > _MOST_WORDS:
            raise HTTPException(422, f"A search may have {_MOST_WORDS} words at most.")
        query = Query(
            site=self.site,
            sensor=self.sensor,
            family=self.family,
            severity=self.severity,
            open=self.state == "open" if self.state else None,
            since=_nanoseconds(self.since),
            until=_nanoseconds(self.until),
        )
        terms = [_term(word, network) for word in words]
        return Search(query, terms, self.verdict, self.sort, self.order == "descending")


def cursor(position: Position | None) -> str | None:
    return "_".join(map(str, position)) if position else None


def _term(word: str, network: NetworkSettings) -> Term:
    if prefix := _prefix(word):
        return Term(hosts=[prefix])
    named = [asset.address for asset in network.assets if word in asset.name.lower()]
    named += [subnet.prefix for subnet in network.subnets if word in subnet.name.lower()]
    hosts: list[Network] = [
        *collapse_addresses(prefix for prefix in named if isinstance(prefix, IPv4Network)),
        *collapse_addresses(prefix for prefix in named if isinstance(prefix, IPv6Network)),
    ]
    if len(hosts) > _MOST_PREFIXES:
        raise HTTPException(422, f"{word!r} is in the names of too many assets: type more of one.")
    start = re.compile(rf"(?<![a-z0-9]){re.escape(word)}")
    subtypes = [name for name, words in _KINDS.items() if start.search(words)]
    return Term(subtypes, hosts, word if re.fullmatch("[0-9a-f]{4,12}", word) else None)


def _prefix(word: str) -> Network | None:
    """Also as addresses are pasted: with a port, defanged, or only the first octets."""
    word = word.replace("[.]", ".")
    if ported := re.fullmatch(r"([0-9.]+):[0-9]+|\[(.+)\](?::[0-9]+)?", word):
        word = ported[1] or ported[2]
    if re.fullmatch(r"[0-9]+\.([0-9]+(\.[0-9]+)?\.?)?\*?", word):
        octets = word.rstrip(".*").split(".")
        word = ".".join([*octets, "0", "0", "0"][:4]) + f"/{8 * len(octets)}"
    with suppress(ValueError):
        return parse_prefix(ip_interface(word).network)
    return None


def _nanoseconds(moment: datetime | None) -> int | None:
    if moment is None:
        return None
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return min(max(since // since.resolution * 1000, 0), _LATEST)
