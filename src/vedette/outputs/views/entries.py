"""An incident with what a view says around it: its place, its names and its milestones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from vedette.config.network import NetworkSettings
from vedette.records.addresses import Direction, PrefixMap
from vedette.records.incidents import Incident
from vedette.records.responses import Response
from vedette.records.taxonomy import BEACONS, SUBTYPES
from vedette.records.wording import duration_text

Names: TypeAlias = Callable[[str], str]
"""From an address to what the operator calls it, or to nothing."""


def asset_names(network: NetworkSettings) -> Names:
    names = PrefixMap((asset.address, asset.name) for asset in network.assets)
    return lambda address: names.get(address) or ""


@dataclass(frozen=True, slots=True)
class Entry:
    incident: Incident
    name_of: Names
    link: str = ""
    direction: Direction | None = None
    open: bool = False
    site: str = ""
    sensor: str = ""
    verdict: bool | None = None  # the operator's

    @property
    def title(self) -> str:
        return SUBTYPES[self.incident.subtype].title

    @property
    def beacon(self) -> bool:
        return self.incident.subtype in BEACONS

    @property
    def words(self) -> str:
        """All that a search should find it by."""
        i = self.incident
        hosts = [*(attacker.address for attacker in i.attackers), *i.targets]
        words = [i.id, self.title, i.family, i.technique, *hosts, *map(self.name_of, hosts)]
        return " ".join(filter(None, words)).lower()


@dataclass(frozen=True, slots=True)
class Milestone:
    time: int
    what: str
    detail: str = ""


def milestones(entry: Entry, others: Iterable[Milestone] = ()) -> list[Milestone]:
    incident = entry.incident
    delay = duration_text(max(incident.detected - incident.start, 0))
    length = duration_text(incident.end - incident.start)
    own = [
        Milestone(incident.start, "First packet"),
        Milestone(incident.detected, "Alert raised", f"after {delay}"),
        *(
            Milestone(flow.start, "A guess may have worked", f"on {flow.server}")
            for flow in incident.possible_successes[:5]
        ),
        Milestone(
            incident.end, "Latest packet" if entry.open else "Last packet", f"after {length}"
        ),
    ]
    return sorted([*own, *others], key=lambda milestone: milestone.time)


def response_milestone(response: Response) -> Milestone:
    by = "" if response.actor == "policy" else f" by {response.actor}"
    detail = response.detail.removeprefix("block ").replace(" -> ", " → ")
    return Milestone(response.time, f"Block {response.action}{by}", detail)
