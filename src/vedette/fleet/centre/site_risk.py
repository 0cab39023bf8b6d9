"""One site's risk, kept current by scoring again only what an incident touches."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from vedette.knowledge.schema import Origin
from vedette.records.incidents import Incident
from vedette.risk import Level, RiskModel, Score, roll_up

Name = tuple[Origin, str]  # an incident's origin and id

NETWORK = "network"
FAINT = 0.005  # a lower score is no risk

_MOST_HOSTS = 2000
_MOST_FOR_A_HOST = 16  # incidents; the next would add under 0.4% of the first


class SiteRisk:
    def __init__(self, model: RiskModel) -> None:
        self.model = model
        self.refreshed = 0
        self._incidents: dict[Name, tuple[str, Incident]] = {}  # each with its attack
        self._exposed: dict[str, set[Name]] = {}  # by host
        self._hosts: dict[Name, tuple[str, ...]] = {}
        self._scores: dict[str, Score] = {}  # of hosts
        self._members: dict[tuple[Level, str], dict[str, Score]] = defaultdict(dict)  # by parent
        self._stale: set[str] = set()

    def note(self, name: Name, attack: str, incident: Incident) -> None:
        old = self._incidents.get(name)
        if old and old[0] == attack and _bearing(old[1]) == _bearing(incident):
            self._incidents[name] = attack, incident
            return
        self.forget(name)
        if hosts := self.model.hosts_at_risk(incident):
            self._incidents[name], self._hosts[name] = (attack, incident), hosts
            for host in hosts:
                self._exposed.setdefault(host, set()).add(name)
            self._stale.update(hosts)

    def forget(self, name: Name) -> None:
        self._incidents.pop(name, None)
        for host in self._hosts.pop(name, ()):
            self._exposed.get(host, set()).discard(name)
            self._stale.add(host)

    def remade(self, model: RiskModel) -> "SiteRisk":
        """With the same incidents, under another account of the network."""
        fresh = SiteRisk(model)
        for name, (attack, incident) in self._incidents.items():
            fresh.note(name, attack, incident)
        return fresh

    def refresh(self, now: int) -> None:
        """Let everything decay, and drop what has faded or is beyond the caps."""
        self.refreshed = now
        ranked = sorted(self._scores.values(), key=lambda host: -host.pressure * host.importance)
        for host in ranked[_MOST_HOSTS:]:
            self._exposed[host.name] = set()
        held = set().union(*self._exposed.values())
        for name in self._incidents.keys() - held:
            self.forget(name)
        self._stale.update(self._exposed)

    def changes(self, now: int) -> list[Score]:
        """The scores that may have moved. One that has faded is given a last time, as 0."""
        if not self._stale:
            return []
        level = [self._score(host, now) for host in self._stale]
        self._stale, changed = set(), level.copy()
        for _ in ("subnets", "areas"):
            parents = self._file(level)
            level = [self._above(key, one, now) for key, one in parents.items()]
            changed += level
        self._file(level)
        areas = self._members[Level.AREA, NETWORK].values()
        return [*changed, roll_up(Level.NETWORK, NETWORK, areas, now)]

    def _score(self, host: str, now: int) -> Score:
        """An attack counts once, however many sensors saw it."""
        names = sorted(self._exposed.get(host, ()), key=self._gravity, reverse=True)
        kept = names[:_MOST_FOR_A_HOST]
        attacks = dict(self._incidents[name] for name in reversed(kept))
        score = self._scores[host] = self.model.host(host, attacks.values(), now)
        self._exposed[host] = set(kept)
        if score.value >= FAINT:
            return score
        del self._exposed[host], self._scores[host]
        return faded(score, now)

    def _gravity(self, name: Name) -> tuple[float, str]:
        incident = self._incidents[name][1]
        return self.model.gravity(incident), incident.id

    def _file(self, scores: Iterable[Score]) -> dict[tuple[Level, str], Score]:
        """Put each under its parent, and give one member of each parent that was touched."""
        touched = {}
        for score in scores:
            touched[key := (score.level, score.parent)] = score
            if score.value:
                self._members[key][score.name] = score
            else:
                self._members[key].pop(score.name, None)
        return touched

    def _above(self, key: tuple[Level, str], one: Score, now: int) -> Score:
        members = list(self._members[key].values())
        if not members:
            del self._members[key]
        return self.model.above(members or [one], now)


def faded(score: Score, now: int) -> Score:
    return replace(score, time=now, pressure=0.0, value=0.0, parts=())


def _bearing(incident: Incident) -> object:
    """What its risk depends on, but for small changes that the next refresh will take in."""
    minute, confidence = incident.end // 60_000_000_000, round(incident.confidence, 1)
    ends = incident.attackers, incident.targets
    return incident.subtype, incident.severity, confidence, minute, ends
