"""The list of active blocks, kept in step with the policy, the clock and the kernel."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from ipaddress import ip_network

from vedette.config import Settings
from vedette.errors import VedetteError
from vedette.records.incidents import Incident, IncidentEvent, Phase
from vedette.records.responses import Action, Block, Measure, Response, Rule
from vedette.records.times import DAY, SECOND
from vedette.respond.host import Host
from vedette.respond.nftables import Nftables
from vedette.respond.policy import Policy

POLICY = "policy"  # the actor, when it is not a person

_MAX_REMEMBERED = 100_000
_RENEW_WITHIN = 12 * SECOND  # two updates of an incident
_NOT_ENFORCING = "the sensor runs without --enforce"
_PIPED = "it was decided from a piped capture"
_OFF_PATH = "traffic to the target does not pass through this host"


@dataclass(slots=True)
class Outcome:
    """What has changed, for the knowledge base."""

    blocks: dict[str, Block] = field(default_factory=dict)
    responses: list[Response] = field(default_factory=list)

    def note(
        self,
        action: Action,
        incident: str,
        block: str | None,
        detail: str,
        now: int,
        actor: str = POLICY,
    ) -> None:
        response = Response(secrets.token_hex(8), now, action, incident, block, detail, actor)
        self.responses.append(response)

    def lift(self, block: Block, reason: str, now: int, actor: str) -> Block:
        lifted = self.blocks[block.id] = replace(block, lifted=now, note=reason)
        self.note(Action.LIFT, block.incident, block.id, f"{block.rule}: {reason}", now, actor)
        return lifted


class Responder:
    """Decides blocks, and enforces them if it has a firewall. One thread uses it."""

    def __init__(
        self,
        settings: Settings,
        inspect: Callable[[], Host],
        firewall: Nftables | None = None,
        *,
        piped: bool = False,
    ) -> None:
        self.policy = Policy(settings)
        self.active: dict[Rule, Block] = {}
        self.trouble = ""  # why the firewall cannot be trusted now
        self.doubt = ""  # why the list of protected addresses may be out of date
        self.mirrored = False  # the watched traffic is a copy
        self._inspect = inspect
        self._firewall, self._piped = firewall, piped
        self._host, self._inspected = inspect(), 0
        self._installed: object = None  # what the kernel's table was built from
        self._reconciled, self._unsettled = 0, False
        self.enforcing = firewall is not None
        self._latest: dict[Rule, Block] = {}  # also those that ended, the oldest first
        self._offences: dict[str, Block] = {}  # each source's longest recent block
        self._told: dict[str, set[str]] = {}  # the reasons already recorded for open incidents
        self._outcome = Outcome()

    def take_outcome(self) -> Outcome:
        outcome, self._outcome = self._outcome, Outcome()
        return outcome

    def restore(self, blocks: Iterable[Block], now: int) -> None:
        """Take over an earlier run's blocks, the oldest first, and bring the kernel in line."""
        for block in blocks:
            in_force = block.lifted is None and block.expires > now
            if block.note == _PIPED and not self._piped:  # its packets may have come from anywhere
                if in_force:
                    self._outcome.lift(block, _PIPED, now, POLICY)
            elif block.rule not in self.active:
                self._remember(block)
                if in_force:
                    self.active[block.rule] = block
        if not self._firewall and any(block.enforced for block in self.active.values()):
            leftover = Nftables(self.policy.settings.table)
            try:
                leftover.claim()
                leftover.remove_table()
            except VedetteError as error:
                self.trouble = f"an earlier run's blocks stay until they expire: {error}"
                return
            finally:
                leftover.release()
        self.reconcile(now)

    def reconfigure(self, settings: Settings, now: int) -> None:
        self.policy = Policy(settings, self.policy.posture)
        self.reconcile(now)

    def consider(self, events: Iterable[IncidentEvent], now: int) -> None:
        self._expire(now)
        fresh = []
        for event in events:
            if event.phase is Phase.END:
                self._told.pop(event.incident.id, None)
            else:
                told = self._told.setdefault(event.incident.id, set())
                fresh += self._answer(event.incident, told, now)
        self._enforce(fresh, now)

    def block(self, incident: Incident, actor: str, now: int) -> None:
        """Block an incident's attackers on an operator's order, within the rules of safety."""
        self._expire(now)
        self._enforce(self._answer(incident, set(), now, actor), now, actor)

    def lift(self, ids: Iterable[str], actor: str, now: int) -> None:
        """End blocks early. The incident that caused one will not cause it again.

        The kernel follows at `settle_lifts`, so that many orders make one transaction.
        """
        wanted = set(ids)
        for block in [block for block in self.active.values() if block.id in wanted]:
            self._lift(block, f"by {actor}", now, actor)
            self._unsettled = True

    def settle_lifts(self, now: int) -> None:
        if self._unsettled:
            self.reconcile(now)

    def tick(self, now: int) -> None:
        self._expire(now)
        # Listing a large table is slow, so it is done less often.
        pause = SECOND * (2 + len(self.active) // 500)
        if (self.active or self.trouble or self.doubt) and abs(now - self._reconciled) >= pause:
            self.reconcile(now)

    def reconcile(self, now: int) -> None:
        """Lift what has become protected, read the kernel's counts and repair its table."""
        self._reconciled, self._unsettled = now, False
        self._expire(now)
        self._look(now)
        for block in list(self.active.values()):
            if reason := self.policy.objection(block.rule, self._host):
                self._lift(block, reason, now)
        if self._firewall:
            try:
                self._repair(self._firewall, now)
                self.trouble = ""
            except VedetteError as error:
                self.trouble = str(error)
        elif self.trouble and any(block.enforced for block in self.active.values()):
            return
        else:
            self.trouble = ""
        for block in list(self.active.values()):
            self._settle(block, now)

    def standing(self) -> dict[str, Action]:
        """For each incident with an active block, whether any of its blocks is enforced."""
        blocks = self.active.values()
        decided = {block.incident: Action.DECIDE for block in blocks}
        return decided | {block.incident: Action.ENFORCE for block in blocks if block.enforced}

    def _answer(
        self, incident: Incident, told: set[str], now: int, actor: str = POLICY
    ) -> list[Block]:
        """Decide an incident's new blocks, and record each new reason for withholding one."""
        ordered = actor != POLICY
        proposal = self.policy.propose(incident, self._host, ordered=ordered)
        if any(rule not in self.active for rule in proposal.rules) and self._look(now):
            proposal = self.policy.propose(incident, self._host, ordered=ordered)
        fresh = []
        proofs = {attacker.address: attacker.proven_at for attacker in incident.attackers}
        for rule in proposal.rules:
            seen = proofs.get(rule.source or "", incident.end)
            if rule.source is None and rule in self.active:
                self._prolong(self.active[rule], now)
            if rule in self.active or (not ordered and self._served(rule, incident, seen)):
                continue
            if rule.source is None and self._all_blocked(incident, rule.target):
                proposal.withheld["its sources are already blocked"] += 1
            elif len(self.active) >= self.policy.settings.max_blocks:
                proposal.withheld["max_blocks is reached"] += 1
            else:
                fresh.append(self._decide(rule, incident.id, now))
        for reason, count in proposal.withheld.items():
            if reason not in told:
                told.add(reason)
                detail = reason + f" ({count} cases)" * (count > 1)
                self._outcome.note(Action.WITHHOLD, incident.id, None, detail, now, actor)
        return fresh

    def _prolong(self, limit: Block, now: int) -> None:
        """Renew a rate limit before it lapses, or the flood would pass until the next update."""
        if limit.expires - now < _RENEW_WITHIN:
            length = self.policy.length(limit.rule, 1)
            self._update(replace(limit, expires=now + length))
            action = Action.ENFORCE if limit.enforced else Action.DECIDE
            detail = f"{limit.rule} for another {length // SECOND:,} s"
            self._outcome.note(action, limit.incident, limit.id, detail, now)
            self._installed, self._unsettled = None, True

    def _look(self, now: int) -> bool:
        """Inspect the host again, unless that was done just now."""
        if abs(now - self._inspected) < SECOND:
            return False
        self._inspected = now
        try:
            self._host, self.doubt = self._inspect(), ""
        except (VedetteError, OSError) as error:
            self.doubt = f"cannot tell which addresses to protect: {error}"
        return True

    def _all_blocked(self, incident: Incident, target: str) -> bool:
        """The sensor still sees a blocked source's SYNs, and they look like a forged flood."""
        return incident.attacker_count <= len(incident.attackers) and all(
            Rule(Measure.BLOCK, target, attacker.address) in self.active
            for attacker in incident.attackers
        )

    def _served(self, rule: Rule, incident: Incident, seen: int) -> bool:
        """Whether the rule was lifted for this incident, or has outlived the latest evidence.

        An old proof does not renew a block: the address may have changed hands, or now be forged.
        """
        last = self._latest.get(rule)
        if last is None:
            return False
        if last.lifted is not None:
            return last.incident == incident.id or incident.start <= last.lifted
        return seen <= last.expires

    def _decide(self, rule: Rule, incident: str, now: int) -> Block:
        offence = 1
        last = self._offences.get(rule.source or "")
        if last and now - last.expires <= self.policy.settings.offence_days * DAY:
            offence = last.offence + (last.expires <= now)
        expires = now + self.policy.length(rule, offence)
        block = Block(secrets.token_hex(5), incident, rule, now, expires, offence)
        self.active[rule] = block
        self._remember(block)
        return block

    def _obstacle(self, block: Block) -> str:
        if not self._firewall:
            return _PIPED if self._piped else _NOT_ENFORCING
        return "" if self._host.carries(block.rule.target, mirrored=self.mirrored) else _OFF_PATH

    def _enforce(self, fresh: list[Block], now: int, actor: str = POLICY) -> None:
        possible = [block for block in fresh if not self._obstacle(block)]
        if self._firewall and possible and not self.trouble:
            try:
                self._firewall.add(possible, now)
            except VedetteError:
                self.reconcile(now)
        for block in fresh:
            if block.rule in self.active:
                self._settle(self.active[block.rule], now, actor)

    def _repair(self, firewall: Nftables, now: int) -> None:
        held = firewall.read()
        for block in list(self.active.values()):
            packets, size = held.drops.get(block.id, (0, 0))
            if packets > block.dropped_packets:
                self._update(replace(block, dropped_packets=packets, dropped_bytes=size))
        wanted = [block for block in self.active.values() if not self._obstacle(block)]
        settings = self.policy.settings
        spared = [*settings.allow, *map(ip_network, sorted(self._host.protected))]
        design = (spared, settings.rate_limit)
        intact = held.rules == firewall.rules and design == self._installed
        if not intact or held.drops.keys() != {block.id for block in wanted}:
            firewall.replace(wanted, spared, settings.rate_limit, now)
            self._installed = design

    def _settle(self, block: Block, now: int, actor: str = POLICY) -> None:
        """Record whether the kernel holds a block, if that is news."""
        note = self._obstacle(block) or self.trouble
        if (block.enforced, block.note) != (not note, note):
            self._update(replace(block, enforced=not note, note=note))
            detail = f"{block.rule} for {round((block.expires - now) / SECOND):,} s"
            action = Action.DECIDE if note else Action.ENFORCE
            detail += f", not enforced: {note}" if note else ""
            self._outcome.note(action, block.incident, block.id, detail, now, actor)

    def _lift(self, block: Block, reason: str, now: int, actor: str = POLICY) -> None:
        self._remember(self._outcome.lift(self.active.pop(block.rule), reason, now, actor))

    def _expire(self, now: int) -> None:
        for block in [block for block in self.active.values() if block.expires <= now]:
            del self.active[block.rule]
            self._outcome.note(Action.EXPIRE, block.incident, block.id, str(block.rule), now)

    def _update(self, block: Block) -> None:
        self.active[block.rule] = self._outcome.blocks[block.id] = block

    def _remember(self, block: Block) -> None:
        self._latest.pop(block.rule, None)
        self._latest[block.rule] = block
        if source := block.rule.source:
            self._offences.pop(source, None)
            if block.lifted is None:
                self._offences[source] = block
        if len(self._latest) > _MAX_REMEMBERED:
            self._latest = dict(list(self._latest.items())[-_MAX_REMEMBERED // 2 :])
            self._offences = dict(list(self._offences.items())[-_MAX_REMEMBERED // 2 :])
