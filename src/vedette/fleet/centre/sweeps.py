"""A sweep that is spread so thin that no one sensor sees enough of it."""

import hashlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from vedette.fleet.addresses import host_at
from vedette.fleet.reports import Probe
from vedette.knowledge.schema import ANY, Origin
from vedette.records.incidents import Attacker, Incident, IncidentEvent, Phase, Standing
from vedette.records.packets import SECOND
from vedette.records.taxonomy import SUBTYPES
from vedette.records.wording import counted, duration_text

SPAN = 3600 * SECOND

_MOST_TRAILS, _MOST_HOSTS = 100_000, 256
_RETELL = 60 * SECOND


@dataclass(slots=True)
class _Trail:
    tried: dict[tuple[str, str], tuple[Origin, int]] = field(default_factory=dict)  # by host
    id: str = ""  # once it is a sweep
    found: int = 0
    told: int = 0


class SweepFinder:
    """Counts the hosts on which one source has tried one port in vain, within the last hour."""

    def __init__(self, least_hosts: int) -> None:
        self._least = least_hosts
        self._trails: dict[Hashable, _Trail] = {}
        self._caught: dict[Hashable, int] = {}  # sources that a sensor has alerted on, by site

    def caught(self, site: str, source: str, now: int) -> None:
        self._caught.pop((site, source), None)
        self._caught[site, source] = now
        if len(self._caught) > _MOST_TRAILS:
            self._caught = dict(list(self._caught.items())[_MOST_TRAILS // 10 :])

    def note(
        self, origin: Origin, probe: Probe, now: int
    ) -> Iterator[tuple[Origin, IncidentEvent, bool]]:
        """Give an incident for each site that is swept, and whether that sweep is new."""
        key = (host_at(origin.site, probe.source), probe.port)
        trail = self._trails.pop(key, None) or _Trail()
        trail.tried = {host: seen for host, seen in trail.tried.items() if now - seen[1] < SPAN}
        trail = self._trails[key] = trail if trail.tried else _Trail()
        if len(trail.tried) < _MOST_HOSTS:
            trail.tried[host_at(origin.site, probe.target)] = origin, now
        if len(self._trails) > _MOST_TRAILS:
            self._forget()
        if len(trail.tried) < self._least or now - trail.told < _RETELL:
            return
        sensors = {seer for seer, _ in trail.tried.values()}
        if len(sensors) > 1:
            new, trail.told = not trail.id, now
            if new:
                trail.id, trail.found = hashlib.sha256(f"{key}{now}".encode()).hexdigest()[:12], now
            for site in sorted({seer.site for seer in sensors}):
                if now - self._caught.get((site, probe.source), 0) > SPAN:
                    event = IncidentEvent(Phase.END, now, _incident(site, probe, trail))
                    yield Origin(site, ANY), event, new

    def _forget(self) -> None:
        """The shortest trails go, so that forged sources cannot flush out a real one."""
        ranked = sorted(self._trails.items(), key=lambda item: len(item[1].tried))
        self._trails = dict(ranked[_MOST_TRAILS // 4 :])


def _incident(site: str, probe: Probe, trail: _Trail) -> Incident:
    kind = SUBTYPES["host-sweep"]
    seers, times = zip(*trail.tried.values(), strict=True)
    targets = tuple(host for (_, host), (seer, _) in trail.tried.items() if seer.site == site)
    what = "pinged" if probe.port is None else f"tried TCP port {probe.port} on"
    version = "ipv6" if ":" in probe.source else "ip"
    return Incident(
        id=trail.id,
        family=kind.family,
        subtype=kind.name,
        start=min(*times, trail.found),
        end=max(times),
        detected=trail.found,
        attackers=(Attacker(probe.source, Standing.UNVERIFIED),),
        attacker_count=1,
        targets=targets,
        target_count=len(targets),
        protocol="ICMP" if probe.port is None else "TCP",
        port=probe.port,
        connections=len(targets),
        packets=len(targets),
        bytes=0,
        peak_packet_rate=0,
        peak_bit_rate=0,
        severity=kind.severity,
        confidence=0.8,  # by a rule, not a model
        technique=kind.technique,
        evidence=f"{probe.source} {what} {len(times):,} hosts in vain within "
        f"{duration_text(max(max(times) - min(times), SECOND))}, behind "
        f"{counted(len(set(seers)), 'sensor')} at "
        f"{counted(len({seer.site for seer in seers}), 'site')}; {len(targets):,} are at {site}.",
        display_filter=f"{version}.src == {probe.source}",
    )
