"""The analyzer: one attack from many sightings, thin sweeps, and the risk of every site.

A site's risk is stored under the sensor name `*`. The fleet's is under `*/*`, with sites as areas.
"""

import time
from collections.abc import Container, Iterable
from dataclasses import replace

from sqlalchemy import Connection

from vedette.config import Settings
from vedette.config.network import NetworkSettings
from vedette.fleet.centre.digests import Sighting
from vedette.fleet.centre.merging import Merger
from vedette.fleet.centre.recording import NETWORK_MEMO
from vedette.fleet.centre.site_risk import FAINT, NETWORK, Name, SiteRisk, faded
from vedette.fleet.centre.sweeps import SweepFinder
from vedette.fleet.reports import Probe, read_network
from vedette.knowledge.attacks import record_parts
from vedette.knowledge.history import record_scores
from vedette.knowledge.incidents import Query, Seen, find_incidents, record_seen
from vedette.knowledge.memos import memos_named
from vedette.knowledge.schema import ANY, FLEET, Origin
from vedette.knowledge.standings import find_standings, keep_standings
from vedette.records.incidents import IncidentEvent, Phase
from vedette.records.taxonomy import Family
from vedette.risk import Level, RiskModel, Score, roll_up

_Place = tuple[Origin, Level, str]

_STEP = 0.01  # a smaller change is not news
_REFRESHES = 600  # in the ten half-lives that risk remembers, so each sees it fall by about 1%
_REFRESH_SECONDS = 0.02  # of work at a time
_MOST_REMEMBERED = 200_000
_MOST_REPLAYED = 50_000


class Analyzer:
    def __init__(self, settings: Settings) -> None:
        self.risk = 0.0  # the fleet's
        self._settings, self._model = settings, RiskModel(settings)
        self._merger, self._sweeps = Merger(), SweepFinder(settings.centre.sweep_hosts)
        self._sites: dict[str, SiteRisk] = {}
        self._totals: dict[str, Score] = {}  # of the sites at risk
        self._latest: dict[Name, tuple[int, bool]] = {}
        self._shown: dict[_Place, Score] = {}
        self._charted: dict[_Place, float] = {}  # the last value in the history
        self._unstored: dict[_Place, Score] = {}
        self._found: list[Seen] = []
        self._begun = False

    def recall(self, connection: Connection, now: int) -> list[Sighting]:
        """Take over from an earlier leader, and give the sightings that still count."""
        self.describe(connection, None)
        for origin, score in find_standings(connection):
            if origin.sensor == ANY:
                self._shown[origin, score.level, score.name] = score
        recent = Query(since=now - self._model.memory)
        return [
            Sighting.of(
                one.origin,
                IncidentEvent(Phase.UPDATE if one.open else Phase.END, one.updated, one.incident),
                one.direction,
            )
            for one in reversed(find_incidents(connection, recent, limit=_MOST_REPLAYED))
        ]

    def describe(self, connection: Connection, sites: set[str] | None) -> None:
        """A site's network is what its sensors' settings say, put together."""
        told: dict[str, list[NetworkSettings]] = {}
        for origin, text in memos_named(connection, NETWORK_MEMO).items():
            if sites is None or origin.site in sites:
                told.setdefault(origin.site, []).append(read_network(text))
        for site, networks in told.items():
            model = RiskModel(self._settings.model_copy(update={"network": _together(networks)}))
            self._sites[site] = self._site(site).remade(model)
            self._begun = False

    def note(self, sighting: Sighting, now: int) -> None:
        incident, origin = sighting.incident, sighting.origin
        name, moment = (origin, incident.id), (sighting.updated, not sighting.open)
        if moment < self._latest.get(name, moment):
            return
        self._latest[name] = moment
        if len(self._latest) > _MOST_REMEMBERED:
            self._latest = dict(list(self._latest.items())[_MOST_REMEMBERED // 10 :])
        if incident.end > now:  # a clock that runs ahead must not put the risk off
            incident = replace(incident, start=min(incident.start, now), end=now)
        if incident.family in (Family.SCAN, Family.BOTNET) and origin.sensor != ANY:
            self._sweeps.caught(origin.site, incident.attackers[0].address, incident.end)
        self._site(origin.site).note(name, self._merger.place(sighting), incident)

    def dismiss(self, name: Name) -> None:
        """It was judged false."""
        self._site(name[0].site).forget(name)

    def probed(
        self, origin: Origin, probe: Probe, now: int, dismissed: Container[Name] = ()
    ) -> list[tuple[Origin, IncidentEvent]]:
        """Give the sweeps that this is the first news of."""
        news = []
        for place, event, new in self._sweeps.note(origin, probe, now):
            if (place, event.incident.id) in dismissed:
                continue
            self._found.append((place, event, None))
            self.note(Sighting.of(place, event, None), now)
            if new:
                news.append((place, event))
        return news

    def assess(self, now: int) -> bool:
        """Bring the scores up to date, and say whether there is anything to store."""
        deadline, current = time.monotonic() + _REFRESH_SECONDS, set()
        moved = not self._begun
        for name, site in self._sites.items():
            due = abs(now - site.refreshed) > self._model.memory // _REFRESHES
            if not self._begun or (due and time.monotonic() < deadline):
                site.refresh(now)
            if scores := site.changes(now):
                current.update(self._show(Origin(name, ANY), scores))
                self._total(name, scores[-1])
                current.add((FLEET, Level.AREA, name))
                moved = True
        if not self._begun:  # what an earlier leader, or an earlier account of a network, left
            for place in self._shown.keys() - current:
                self._show(place[0], [faded(self._shown[place], now)])
            self._totals = {n: s for n, s in self._totals.items() if (FLEET, s.level, n) in current}
        if moved:
            whole = roll_up(Level.NETWORK, NETWORK, self._totals.values(), now)
            self.risk, self._begun = whole.value, True
            self._show(FLEET, [whole])
        return bool(self._unstored or self._found or self._merger.parts)

    def store(self, connection: Connection, now: int) -> None:
        """Call `stored` once this is committed."""
        record_seen(connection, self._found, now)
        record_parts(connection, self._merger.parts, now)
        keep_standings(connection, [(p[0], score) for p, score in self._unstored.items()], now)
        record_scores(connection, [(p[0], score) for p, score in self._to_chart()], now)

    def stored(self) -> None:
        for place, score in self._to_chart():
            self._charted[place] = score.value
            if not score.value:
                del self._charted[place]
        self._found, self._merger.parts, self._unstored = [], {}, {}

    def _to_chart(self) -> list[tuple[_Place, Score]]:
        return [
            (place, score)
            for place, score in self._unstored.items()
            if not score.value or abs(score.value - self._charted.get(place, -1)) >= _STEP
        ]

    def _site(self, name: str) -> SiteRisk:
        if name not in self._sites:
            self._sites[name] = SiteRisk(self._model)
        return self._sites[name]

    def _total(self, site: str, score: Score) -> None:
        weight = self._model.weight(self._settings.centre.sites.get(site, "normal"))
        total = replace(score, level=Level.AREA, name=site, parent=NETWORK, importance=weight)
        self._show(FLEET, [total])
        self._totals[site] = total
        if not total.value:
            del self._totals[site]

    def _show(self, origin: Origin, scores: Iterable[Score]) -> list[_Place]:
        places = []
        for score in scores:
            places.append(place := (origin, score.level, score.name))
            if score.value < FAINT:
                score = faded(score, score.time)
            if _is_news(self._shown.get(place), score):
                self._shown[place] = self._unstored[place] = score
                if not score.value and score.level is not Level.NETWORK:
                    del self._shown[place]
        return places


def _is_news(old: Score | None, new: Score) -> bool:
    if old is None:
        return new.value > 0 or new.level is Level.NETWORK
    if abs(old.value - new.value) >= _STEP or old.value > new.value == 0:
        return True
    old_causes, new_causes = ([part.incidents for part in score.parts] for score in (old, new))
    renamed = (old.label, old.parent, old.importance) != (new.label, new.parent, new.importance)
    return renamed or (new.level is Level.HOST and old_causes != new_causes)


def _together(networks: list[NetworkSettings]) -> NetworkSettings:
    """Where two sensors disagree, the one that spoke last counts."""
    return NetworkSettings.model_construct(
        home_networks=tuple({prefix for one in networks for prefix in one.home_networks}),
        areas={name: level for one in networks for name, level in one.areas.items()},
        subnets=tuple(subnet for one in networks for subnet in one.subnets),
        assets=tuple(asset for one in networks for asset in one.assets),
    )
