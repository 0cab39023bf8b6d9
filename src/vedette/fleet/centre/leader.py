"""The work of the one worker that holds the lease. It keeps nothing that it cannot read again."""

import asyncio
import logging
import time
from collections import deque

from vedette.errors import VedetteError, explain
from vedette.fleet import subjects as s
from vedette.fleet.centre import management
from vedette.fleet.centre.analyzer import Analyzer
from vedette.fleet.centre.announcer import Announcer
from vedette.fleet.centre.digests import Digest
from vedette.fleet.centre.home import Home, name_of
from vedette.fleet.centre.junction import Judgements, Rogues, after_trial
from vedette.fleet.centre.status import Lookout, conditions
from vedette.fleet.centre.streams import Poster
from vedette.fleet.notices import Orders, Silences, Verdicts
from vedette.fleet.reports import Trial
from vedette.knowledge.attacks import expire_conclusions
from vedette.knowledge.audit import Deed, record_deed
from vedette.knowledge.database import Database
from vedette.knowledge.members import Roster
from vedette.knowledge.retention import Retention
from vedette.knowledge.schema import ANY, Origin
from vedette.records.times import DAY

_EMPTY = {"orders": Orders(1, ()), "verdicts": Verdicts(1, ()), "silences": Silences(1, ())}
_TURN, _RELAY, _LOOK, _TIDY = 0.1, 0.5, 3.0, 60.0  # seconds between each kind of work
_POSTS_A_SECOND = 1000  # deliveries, since a new attacker goes to every sensor

log = logging.getLogger(__name__)


class Leader:
    """Its steps run one at a time, on a thread, so that the connection is always attended."""

    def __init__(self, home: Home, database: Database, announcer: Announcer) -> None:
        self.digests: deque[Digest] = deque()
        self._home, self._database, self._announcer = home, database, announcer
        self._settings, self._roster = home.settings.centre, Roster()
        self._analyzer, self._lookout = Analyzer(home.settings), Lookout(time.time_ns())
        self._rogues, self._judgements = Rogues(self._settings, self._roster), Judgements()
        self._due = dict.fromkeys(("attackers", "relay", "look"), 0.0)
        self._posted: dict[str, set[str]] = {}  # by topic, the subjects that may not be empty
        self._members: object = None

    async def run(self, poster: Poster) -> None:
        """If the database is away it raises, and the next leader starts afresh."""
        for topic in _EMPTY:
            audience = "site.*" if topic == "silences" else "sensor.*.*"
            self._posted[topic] = set(await poster.subjects(s.post(audience, topic)))
        await asyncio.to_thread(self._recall, time.time_ns())
        while True:
            began = time.monotonic()
            for subject, notice in (await asyncio.to_thread(self._turn)).items():
                await poster.post(subject, notice)
            await asyncio.sleep(_TURN - (time.monotonic() - began))

    async def keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(_TIDY)
            try:
                await asyncio.to_thread(self._tidy, time.time_ns())
            except (OSError, VedetteError) as error:
                log.warning("old rows were not removed: %s", explain(error))

    def _recall(self, now: int) -> None:
        with self._database.transaction() as connection:
            self._roster.refresh(connection)
            self._judgements.refresh(connection, now)
            self._rogues.recall(connection, now)
            self._defence = management.current_defence(connection)
            self.digests.appendleft(Digest(1, tuple(self._analyzer.recall(connection, now))))

    def _turn(self) -> dict[str, object]:
        """Give the notices that should stand."""
        digests = [self.digests.popleft() for _ in range(len(self.digests))]
        now = time.time_ns()
        notices = self._relay(now) if self._is_due("relay", _RELAY) else {}
        self._analyse(digests, now)
        if self._is_due("look", _LOOK):
            self._look(now)
        pace = len(self._roster.members) / _POSTS_A_SECOND
        if self._rogues.news and self._is_due("attackers", pace):
            with self._database.transaction(write=True) as connection:
                notices = self._rogues.notices(connection, now) | notices
            self._rogues.posted()
        return notices | self._defend(now)

    def _is_due(self, job: str, every: float) -> bool:
        if due := time.monotonic() >= self._due[job]:
            self._due[job] = time.monotonic() + every
        return due

    def _analyse(self, digests: list[Digest], now: int) -> None:
        analyzer, dismissed = self._analyzer, self._judgements.dismissed
        senders = {sighting.origin for digest in digests for sighting in digest.sightings}
        described = {site for digest in digests for site in digest.described}
        if described or senders - self._roster.members.keys():
            with self._database.transaction() as connection:
                self._roster.refresh(connection)
                if described:
                    analyzer.describe(connection, described)
        for digest in digests:
            for sighting in digest.sightings:
                if not dismissed or (sighting.origin, sighting.incident.id) not in dismissed:
                    analyzer.note(sighting, now)
                    self._rogues.note(sighting, now)
            for origin, probe in digest.probes:
                silenced = (origin.site, probe.source, probe.port) in self._judgements.harmless
                if self._roster.trusts(origin) and not silenced:
                    for place, event in analyzer.probed(origin, probe, now, dismissed):
                        log.warning("sweep %s: %s", event.incident.id, event.incident.evidence)
                        self._announcer.event(place, event, None)
            for origin, trial in digest.trials:
                self._weigh(origin, trial, now)
        if analyzer.assess(now):
            with self._database.transaction(write=True) as connection:
                analyzer.store(connection, now)
            analyzer.stored()

    def _weigh(self, origin: Origin, trial: Trial, now: int) -> None:
        log.info("%s retrained, to an accuracy of %.4f", name_of(origin), trial.accuracy)
        if self._roster.trusts(origin):
            with self._database.transaction(write=True) as connection:
                old = management.current_training(connection)
                if (new := after_trial(old, origin, trial, self._settings.sharing)) != old:
                    management.keep_training(connection, new, now)
                    log.info("sharing the hyper-parameters of %s", name_of(origin))

    def _relay(self, now: int) -> dict[str, object]:
        judgements, dismissed = self._judgements, self._judgements.dismissed
        with self._database.transaction() as connection:
            self._roster.refresh(connection)
            judgements.refresh(connection, now)
            orders = management.pending_orders(connection)
            training = management.current_training(connection)
        if management.round_is_due(training, self._settings, now):
            with self._database.transaction(write=True) as connection:
                management.call_round(connection, now)
        notices: dict[str, object] = {s.post(s.EVERYONE, "training"): training}
        roster_changed = self._roster.members is not self._members
        self._members = self._roster.members
        if roster_changed:
            notices |= management.renewals(self._roster)
        if roster_changed or judgements.dismissed is not dismissed:
            self._rogues.pardon(judgements.dismissed, now)
            for name in judgements.dismissed - dismissed:
                self._analyzer.dismiss(name)
        # A silence goes first, so that a lifted block is not made again.
        topics = {
            "silences": judgements.silences,
            "verdicts": {to: n for to, n in judgements.verdicts.items() if ANY not in to},
            "orders": orders,
        }
        for topic, current in topics.items():
            notices |= dict.fromkeys(self._posted[topic] - current.keys(), _EMPTY[topic]) | current
            self._posted[topic] = set(current)
        return notices

    def _look(self, now: int) -> None:
        with self._database.transaction() as connection:
            fleet = conditions(connection, self._roster, now)
        alerts = self._lookout.check(fleet, now)
        for alert in alerts:
            self._announcer.alert(alert, now)
        due = management.due_for_renewal(fleet, now)
        if alerts or due:
            with self._database.transaction(write=True) as connection:
                for alert in alerts:
                    record_deed(connection, Deed(now, "centre", "status", "alert", alert.message))
                for member in due:
                    management.renew(connection, self._home, member, now)
                    log.info("renewed the certificate of %s", name_of(member.origin))

    def _defend(self, now: int) -> dict[str, object]:
        old, risk = self._defence, self._analyzer.risk
        stance = management.stance_for(risk, old.stance, self._settings, blind=self._lookout.blind)
        if (new := management.defence_with(stance, old, now)) != old:
            with self._database.transaction(write=True) as connection:
                management.keep_defence(connection, new, now)
            self._defence = new
            if stance is not old.stance:
                log.info("the defence is %s, at a risk of %.2f", stance, risk)
        return {s.post(s.EVERYONE, "defence"): new}

    def _tidy(self, now: int) -> None:
        ages = self._home.settings.knowledge
        with self._database.transaction(write=True) as connection:
            expire_conclusions(connection, now - 7 * DAY, now - int(ages.incident_days * DAY))
            management.drop_orphaned_orders(connection)
        retention = Retention(self._home.folder, self._database, None, ages)
        try:
            retention.expire(now)
        finally:
            retention.fit(now)
