"""What may be blocked for an incident, and why the rest may not."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field

from vedette.config import Settings
from vedette.records.addresses import prefix_set
from vedette.records.incidents import Attacker, Incident, Standing
from vedette.records.responses import Measure, Rule
from vedette.records.taxonomy import REFLECTOR_PORTS, Family
from vedette.records.times import SECOND
from vedette.respond.host import Host

_FLOODS = (Family.NETWORK_DDOS, Family.REFLECTION_DDOS)
_LIMITED_TARGETS = 8


@dataclass(slots=True)
class Proposal:
    rules: list[Rule] = field(default_factory=list)
    withheld: Counter[str] = field(default_factory=Counter)  # reasons


@dataclass(frozen=True, slots=True)
class Posture:
    """How far a fleet has tightened the policy. It cannot touch what is spared, or the cap."""

    stretch: float = 1  # multiplies the length of a block
    confidence: float = 1  # stands for `min_confidence`, if it is lower
    known: Container[str] = ()  # proven hostile elsewhere, which counts as an earlier offence


class Policy:
    def __init__(self, settings: Settings, posture: Posture | None = None) -> None:
        self.posture = posture or Posture()
        self.settings = settings.response
        self._home = prefix_set(settings.network.home_networks)
        self._allowed = prefix_set(settings.response.allow)

    def propose(self, incident: Incident, host: Host, *, ordered: bool = False) -> Proposal:
        """An operator's order outranks doubt about the incident, but not about its sources."""
        proposal = Proposal()
        kinds = {incident.family.value, incident.subtype}
        least = min(self.settings.min_confidence, self.posture.confidence)
        if not ordered and not kinds.isdisjoint(self.settings.alert_only):
            proposal.withheld[f"{incident.subtype} only alerts"] += 1
        elif not ordered and incident.confidence < least:
            proposal.withheld["the confidence is below min_confidence"] += 1
        else:
            for attacker in incident.attackers:
                self._consider(attacker, incident, host, proposal)
            if self.settings.rate_limit and incident.family in _FLOODS:
                self._limit(incident, host, proposal)
        return proposal

    def objection(self, rule: Rule, host: Host) -> str | None:
        """Why a rule must not stand, whoever asked for it and however long it has stood."""
        if rule.source is None:
            if not self.settings.rate_limit:
                return "rate limits are off"
        elif reason := self._spares(rule.source, host):
            return reason
        elif (":" in rule.source) != (":" in rule.target):  # no set of the firewall could hold it
            return "one end is an IPv4 address inside IPv6"
        elif rule.source in self._home:
            return None if self.settings.block_home_addresses else "the source is a home address"
        if self._home and rule.target not in self._home:
            return "the target is outside home_networks"
        return None

    def length(self, rule: Rule, offence: int) -> int:
        settings = self.settings
        if rule.measure is not Measure.BLOCK:
            return settings.rate_limit_seconds * SECOND
        offence = max(offence, 1 + (rule.source in self.posture.known))
        seconds = settings.block_seconds * settings.repeat_factor ** min(offence - 1, 64)
        return int(min(seconds * self.posture.stretch, settings.max_block_seconds) * SECOND)

    def _spares(self, source: str, host: Host) -> str | None:
        if source in self._allowed:
            return "the source is on the allow-list"
        if reason := host.protected.get(source):
            return f"the source is {reason}"
        return None

    def _consider(self, attacker: Attacker, incident: Incident, host: Host, into: Proposal) -> None:
        targets = [target for target in attacker.proven_against if target in incident.targets]
        if attacker.standing is Standing.REFLECTOR:
            into.withheld["the source is a reflector, not the attacker"] += 1
        elif attacker.standing is not Standing.PROVEN or not targets:
            into.withheld["the source may be forged"] += 1
        else:
            for target in targets:
                self._admit(Rule(Measure.BLOCK, target, attacker.address), host, into)

    def _limit(self, incident: Incident, host: Host, into: Proposal) -> None:
        if all(
            attacker.standing is Standing.PROVEN or self._spares(attacker.address, host)
            for attacker in incident.attackers
        ) and incident.attacker_count == len(incident.attackers):
            return
        measure, port = {
            "syn-flood": (Measure.LIMIT_SYN, incident.port),
            "udp-flood": (Measure.LIMIT_UDP, incident.port),
            "icmp-flood": (Measure.LIMIT_PING, None),
        }.get(incident.subtype, (Measure.LIMIT_REFLECTION, REFLECTOR_PORTS.get(incident.subtype)))
        if port is None and measure is not Measure.LIMIT_PING:
            into.withheld["no rate limit is narrow enough for this flood"] += 1
            return
        for target in incident.targets[:_LIMITED_TARGETS]:
            self._admit(Rule(measure, target, port=port), host, into)

    def _admit(self, rule: Rule, host: Host, into: Proposal) -> None:
        if reason := self.objection(rule, host):
            into.withheld[reason] += 1
        else:
            into.rules.append(rule)
