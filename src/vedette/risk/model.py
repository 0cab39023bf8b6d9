"""From incidents and the operator's settings to a picture of risk."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import log2
from typing import get_args

from vedette.config import Settings
from vedette.config.network import Importance, Subnet
from vedette.records.addresses import PrefixMap, prefix_set, usual_subnet
from vedette.records.incidents import Incident, Standing
from vedette.records.taxonomy import BEACONS, Family
from vedette.records.times import SECOND
from vedette.risk.ahp import prioritise
from vedette.risk.scores import (
    MAX_PARTS,
    Level,
    Part,
    RiskPicture,
    Score,
    diminishing,
    picture_of,
    roll_up,
    value_of,
)

SEVERITY_WEIGHTS = {1: 3.0, 2: 1.5, 3: 1.0, 4: 0.4}
REMEMBERED_HALF_LIVES = 10
_NETWORK = "network"
_PEAK_BUDGET = 100_000  # pairs of incident and host weighed in the search for peaks


@dataclass(frozen=True, slots=True)
class _Exposure:
    incident: Incident
    hosts: tuple[str, ...]


class RiskModel:
    """The weights and the asset list. Making one checks the judgements in the settings."""

    def __init__(self, settings: Settings) -> None:
        risk, network = settings.risk, settings.network
        self.danger = prioritise([f.value for f in Family], risk.danger, "risk.danger")
        self.importance = prioritise(get_args(Importance), risk.importance, "risk.importance")
        danger, importance = self.danger.weights, self.importance.weights
        self._danger = {name: weight / max(danger.values()) for name, weight in danger.items()}
        self._importance = {name: w / importance["normal"] for name, w in importance.items()}
        self._half_life = risk.half_life_minutes * 60 * SECOND
        self.memory = int(self._half_life * REMEMBERED_HALF_LIVES)  # older incidents weigh nothing
        self._areas = network.areas
        self._assets = PrefixMap((asset.address, asset) for asset in network.assets)
        self._subnets = PrefixMap((subnet.prefix, subnet) for subnet in network.subnets)
        self._knows_home = bool(network.home_networks)
        self._ours = prefix_set(
            [
                *network.home_networks,
                *(asset.address for asset in network.assets),
                *(subnet.prefix for subnet in network.subnets),
            ]
        )
        self._place = lru_cache(maxsize=65_536)(self._find_place)

    def at(self, incidents: Iterable[Incident], time: int) -> RiskPicture:
        """The risk at one moment."""
        return picture_of(self._scores(self._exposures(incidents), time, time))

    def peak(self, incidents: Iterable[Incident]) -> RiskPicture:
        """Each score at its own worst moment.

        Risk rises only when an incident starts. With very many incidents, neighbouring starts are
        taken as one moment, which can only overstate a peak.
        """
        exposures = self._exposures(incidents)
        starts = sorted({exposure.incident.start for exposure in exposures}) or [0]
        moments = max(_PEAK_BUDGET // (sum(len(e.hosts) for e in exposures) + 1), 1)
        stride = -(-len(starts) // moments)
        worst: dict[tuple[Level, str], Score] = {}
        for first in range(0, len(starts), stride):
            together = starts[first : first + stride]
            for score in self._scores(exposures, together[0], together[-1]):
                known = worst.get((score.level, score.name))
                if known is None or score.pressure > known.pressure:
                    worst[score.level, score.name] = score
        return picture_of(worst.values())

    def _exposures(self, incidents: Iterable[Incident]) -> list[_Exposure]:
        return [_Exposure(incident, self.hosts_at_risk(incident)) for incident in incidents]

    def hosts_at_risk(self, incident: Incident) -> tuple[str, ...]:
        """The targets that are ours, and our own hosts that behave as attackers."""
        targets = [] if incident.subtype in BEACONS else list(incident.targets)
        if self._knows_home:
            targets = [target for target in targets if target in self._ours]
        infected = incident.family is Family.BOTNET and not self._knows_home
        # A flood's sources can be forged to look like ours, unless it is on its way out.
        forgeable = incident.family is Family.NETWORK_DDOS and bool(targets)
        attackers = [
            attacker.address
            for attacker in incident.attackers
            if (infected or attacker.address in self._ours)
            and (attacker.standing is Standing.PROVEN or not forgeable)
            and not (attacker.standing is Standing.REFLECTOR and targets)
        ]
        return tuple(dict.fromkeys([*targets, *attackers]))

    def _find_place(self, address: str) -> tuple[str, float, str, Subnet]:
        """A host's label and importance, and its subnet's name and settings."""
        asset = self._assets.get(address)
        subnet = self._subnets.get(address) or Subnet.model_construct(prefix=usual_subnet(address))
        label, importance = (asset.name, asset.importance) if asset else ("", "normal")
        return label, self._importance[importance], str(subnet.prefix), subnet

    def host(self, address: str, incidents: Iterable[Incident], time: int) -> Score:
        """One host's score, from the incidents that put it at risk."""
        exposures = [_Exposure(incident, (address,)) for incident in incidents]
        return self._host(address, self._weights(exposures, time, time)[address], time)

    def above(self, members: Sequence[Score], time: int) -> Score:
        """The score of what these hosts, subnets or areas belong to."""
        level, name = members[0].level, members[0].parent
        if level is Level.HOST:
            subnet = self._place(members[0].name)[3]
            weight = self.weight(subnet.importance)
            return roll_up(
                Level.SUBNET,
                name,
                members,
                time,
                label=subnet.name,
                parent=subnet.area,
                importance=weight,
            )
        if level is Level.SUBNET:
            weight = self.weight(self._areas.get(name, "normal"))
            return roll_up(Level.AREA, name, members, time, parent=_NETWORK, importance=weight)
        return roll_up(Level.NETWORK, _NETWORK, members, time)

    def gravity(self, incident: Incident) -> float:
        """Ranks incidents by the pressure that they give, which keeps its order as it decays."""
        weight = SEVERITY_WEIGHTS[incident.severity] * self._danger[incident.family.value]
        return log2(max(weight * incident.confidence, 1e-9)) + incident.end / self._half_life

    def weight(self, importance: str) -> float:
        return self._importance[importance]

    def _scores(self, exposures: Sequence[_Exposure], since: int, until: int) -> list[Score]:
        weights = self._weights(exposures, since, until)
        hosts = [self._host(address, families, until) for address, families in weights.items()]
        subnets = [self.above(members, until) for members in _by_parent(hosts).values()]
        areas = [self.above(members, until) for members in _by_parent(subnets).values()]
        return [roll_up(Level.NETWORK, _NETWORK, areas, until), *areas, *subnets, *hosts]

    def _weights(
        self, exposures: Sequence[_Exposure], since: int, until: int
    ) -> dict[str, dict[str, list[tuple[float, str]]]]:
        """By host and family, each incident's decayed weight and its id."""
        weights: dict[str, dict[str, list[tuple[float, str]]]] = defaultdict(dict)
        for exposure in exposures:
            incident = exposure.incident
            age = max(since - incident.end, 0)
            weight = SEVERITY_WEIGHTS[incident.severity] * incident.confidence
            if incident.start <= until and age <= self.memory and weight > 0:
                entry = (weight * 0.5 ** (age / self._half_life), incident.id)
                for host in exposure.hosts:
                    weights[host].setdefault(incident.family.value, []).append(entry)
        return weights

    def _host(self, address: str, families: dict[str, list[tuple[float, str]]], time: int) -> Score:
        amounts = {}
        for family, entries in families.items():
            entries.sort(reverse=True)
            amounts[family] = self._danger[family] * sum(diminishing(w for w, _ in entries))
        pressure = sum(amounts.values())
        parts = tuple(
            Part(
                family,
                amount / pressure,
                self._danger[family],
                tuple(incident for _, incident in families[family][:MAX_PARTS]),
            )
            for family, amount in sorted(amounts.items(), key=lambda item: (-item[1], item[0]))
        )
        label, weight, subnet, _ = self._place(address)
        value = value_of(pressure)
        return Score(Level.HOST, address, label, subnet, weight, time, pressure, value, parts)


def _by_parent(scores: Iterable[Score]) -> dict[str, list[Score]]:
    groups = defaultdict(list)
    for score in scores:
        groups[score.parent].append(score)
    return groups


def assess(incidents: Iterable[Incident], settings: Settings) -> RiskPicture:
    """The peak risk over the span of some incidents, such as those of a scanned file."""
    return RiskModel(settings).peak(incidents)
