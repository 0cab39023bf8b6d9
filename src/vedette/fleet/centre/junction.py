"""The junction: what one sensor has found or learned, passed on to the others."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, cast

from sqlalchemy import Connection, func, select

from vedette.config.fleet import CentreSettings
from vedette.fleet import subjects as s
from vedette.fleet.addresses import is_local
from vedette.fleet.centre.digests import Sighting
from vedette.fleet.centre.site_risk import Name
from vedette.fleet.notices import MOST_ATTACKERS, Attackers, Silences, Training, Verdicts
from vedette.fleet.reports import Trial
from vedette.fleet.verdicts import active_silences, latest_verdicts
from vedette.knowledge.attacks import KnownAttacker, find_attackers, record_attackers
from vedette.knowledge.members import Roster
from vedette.knowledge.schema import ANY, Origin
from vedette.knowledge.silences import silences
from vedette.knowledge.verdicts import verdicts
from vedette.learn.sharing import Junction, Rule
from vedette.records.addresses import Direction
from vedette.records.incidents import Standing
from vedette.records.packets import SECOND
from vedette.records.taxonomy import BEACONS, Family
from vedette.records.verdicts import Ruling

_MOST_NEW = 32  # more than this go to the whole list, so that the usual post is small
_MOST_FROM_A_SITE = MOST_ATTACKERS // 4


class Rogues:
    """Attackers that completed a handshake, and whose addresses mean the same everywhere."""

    def __init__(self, settings: CentreSettings, roster: Roster) -> None:
        self._life, self._roster = int(settings.attacker_hours * 3600 * SECOND), roster
        self._known: dict[str, KnownAttacker] = {}  # the latest last
        self._new: dict[str, KnownAttacker] = {}  # since the whole list was posted
        self._unposted: dict[str, KnownAttacker] = {}
        self._whole = True

    @property
    def news(self) -> bool:
        return self._whole or bool(self._unposted)

    def recall(self, connection: Connection, now: int) -> None:
        self._known = {one.address: one for one in find_attackers(connection, now - self._life)}

    def note(self, sighting: Sighting, now: int) -> None:
        incident, origin = sighting.incident, sighting.origin
        doubtful = incident.subtype in BEACONS or incident.family is Family.UNKNOWN
        ours = sighting.direction in (Direction.OUTBOUND, Direction.INTERNAL)
        expires = min(incident.end, now) + self._life
        if doubtful or ours or expires <= now or not self._roster.trusts(origin):
            return
        for attacker in incident.attackers:
            if attacker.standing is Standing.PROVEN and not is_local(attacker.address):
                old = self._known.get(attacker.address)
                if not old or old.expires <= now or expires - old.expires > self._life // 4:
                    where = origin.site, origin.sensor, incident.id, incident.subtype
                    self._put(KnownAttacker(attacker.address, *where, now, expires))

    def pardon(self, dismissed: set[Name], now: int) -> None:
        """Those whose incident was judged false, or whose sensor is no longer trusted."""
        for one in [one for one in self._known.values() if one.expires > now]:
            if (one.origin, one.incident) in dismissed or not self._roster.trusts(one.origin):
                self._put(replace(one, time=now, expires=now))

    def notices(self, connection: Connection, now: int) -> dict[str, object]:
        """Record the news. The whole list goes first, so that nothing is ever in neither."""
        fresh = self._unposted
        record_attackers(connection, fresh.values(), now)
        notices: dict[str, object] = {}
        self._new |= fresh
        if self._whole or len(self._new) > _MOST_NEW:
            self._known = dict(reversed(list(islice(self._kept(now), MOST_ATTACKERS))))
            notices[s.ALL_ATTACKERS] = Attackers(1, tuple(self._known.values()))
            self._new = {a: one for a, one in fresh.items() if a in self._known}
        notices[s.NEW_ATTACKERS] = Attackers(1, tuple(self._new.values()))
        return notices

    def posted(self) -> None:
        self._unposted, self._whole = {}, False

    def _put(self, one: KnownAttacker) -> None:
        if old := self._known.pop(one.address, None):
            one = replace(one, time=max(one.time, old.time + 1))
        self._known[one.address] = self._unposted[one.address] = one

    def _kept(self, now: int) -> Iterator[tuple[str, KnownAttacker]]:
        """The latest first. One site's botnet cannot push out what the others have found."""
        counts: Counter[str] = Counter()
        for address, one in reversed(self._known.items()):
            # A pardon stays listed for as long as a sensor might still hold the charge.
            if one.time + self._life > now and counts[one.site] < _MOST_FROM_A_SITE:
                counts[one.site] += 1
                yield address, one


class Judgements:
    """A verdict goes to its own sensor, to learn from, and its silence to the whole site."""

    def __init__(self) -> None:
        self.verdicts: dict[str, object] = {}  # notices, by subject
        self.silences: dict[str, object] = {}
        self.dismissed: set[Name] = set()
        self.harmless: set[tuple[str, str, int | None]] = set()  # sweeps: site, source and port
        self._stamps: dict[object, Any] = {}

    def refresh(self, connection: Connection, now: int) -> None:
        """Only what has changed is read again."""
        stamps: dict[object, Any] = {}
        fresh, old, self.verdicts = False, self.verdicts, {}
        for site, sensor, *stamp in connection.execute(_stamps(verdicts, "site", "sensor")):
            origin = Origin(site, sensor)
            subject, stamps[origin] = s.post(s.for_sensor(origin), "verdicts"), stamp
            same = self._stamps.get(origin) == stamp and subject in old
            notice = old[subject] if same else Verdicts(1, latest_verdicts(connection, origin))
            self.verdicts[subject], fresh = notice, fresh or not same
        if fresh or len(old) != len(self.verdicts):
            false = select(verdicts.c.site, verdicts.c.sensor, verdicts.c.incident)
            rows = connection.execute(false.where(verdicts.c.ruling == Ruling.FALSE.value))
            self.dismissed = {(Origin(site, sensor), id) for site, sensor, id in rows}

        old, self.silences = self.silences, {}
        active = _stamps(silences, "site").where(silences.c.ending == "", silences.c.expires > now)
        for site, *stamp in connection.execute(active):
            subject, stamps[site] = s.post(s.for_site(site), "silences"), stamp
            same = self._stamps.get(site) == stamp and subject in old
            notice = old[subject] if same else Silences(1, active_silences(connection, site, now))
            self.silences[subject] = notice
        if self.silences != old:
            self.harmless = {
                (one.site, one.behaviour.sources[0], one.behaviour.port)
                for notice in self.silences.values()
                for one in cast(Silences, notice).active
                if one.sensor == ANY
            }
        self._stamps = stamps


def after_trial(training: Training, origin: Origin, trial: Trial, rule: Rule) -> Training:
    """The same, unless the trial is of this round and beats the record by the paper's rule."""
    eligible = trial.round == training.round and origin != training.last_winner
    if eligible and Junction(rule, training.record).offer(trial.accuracy, trial.parameters):
        return replace(training, record=trial.accuracy, shared=trial.parameters, winner=origin)
    return training


def _stamps(table: Any, *names: str) -> Any:
    groups = [table.c[name] for name in names]
    return select(*groups, func.count(), func.sum(table.c.stored % 10**12)).group_by(*groups)
